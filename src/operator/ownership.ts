import { ignoring } from '../kube/errors.js';
import { groupKindOf, type KubeObject, type ObjectRef } from '../protocol/objects.js';
import { releaseLabel } from '../protocol/workflows.js';
import { LABELS } from '../release/marks.js';
import { Conflict } from './faults.js';
import type { Resource } from './resource.js';

type Claim = KubeObject<{ holderIdentity?: string }>;

/**
 * Resources of different kinds can share a name, and so would share a release. The first to create this Lease has
 * it. It is never renewed, and Kubernetes collects it with its resource.
 */
function claimRef({ release: { name, namespace } }: Resource): ObjectRef {
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', name: `falsework.${name}.owner`, namespace };
}

/** Makes the release this resource's, or throws `Conflict`. */
export async function claim(resource: Resource, { mayAdopt }: { mayAdopt?: boolean }): Promise<void> {
  const { session, object } = resource;
  const release = releaseLabel(resource.release);
  for (;;) {
    const held = await session.kube.get<Claim>(claimRef(resource));
    if (held?.spec?.holderIdentity === groupKindOf(object)) return;
    if (held?.metadata.ownerReferences?.length) {
      const owner = held.spec?.holderIdentity?.split('.')[0];
      throw new Conflict(`The release ${release} belongs to the ${owner} of the same name. Rename one of them.`);
    }
    if (!mayAdopt && (await session.records.read()).record.revisions.length > 0) {
      throw new Conflict(
        `The release ${release} exists, and this resource did not make it. To take it over, annotate falsework.dev/adopt=true.`,
      );
    }
    if (held) await drop(resource, held);
    await session.kube.create(claimBy(resource)).catch(ignoring(409));
  }
}

export async function relinquish(resource: Resource): Promise<void> {
  const held = await resource.session.kube.get<Claim>(claimRef(resource));
  if (held?.spec?.holderIdentity === groupKindOf(resource.object)) await drop(resource, held);
}

function claimBy(resource: Resource): Claim {
  const { apiVersion, kind, ...identity } = claimRef(resource);
  const { object } = resource;
  const { name, uid = '' } = object.metadata;
  const ownerReferences = [{ apiVersion: object.apiVersion, kind: object.kind, name, uid }];
  const metadata = { ...identity, labels: { [LABELS.bookkeepingOf]: name }, ownerReferences };
  return { apiVersion, kind, metadata, spec: { holderIdentity: groupKindOf(object) } };
}

function drop(resource: Resource, { metadata: { uid } }: Claim): Promise<void> {
  return resource.session.kube.delete(claimRef(resource), { uid }).catch(ignoring(409));
}

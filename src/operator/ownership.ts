import { ignoring } from '../kube/errors.js';
import { groupKindOf, type KubeObject } from '../protocol/objects.js';
import { releaseLabel } from '../protocol/workflows.js';
import { ownerLeaseOf } from '../release/lock.js';
import { LABELS } from '../release/marks.js';
import { Conflict } from './errors.js';
import type { Resource } from './resource.js';

type OwnerLease = KubeObject<{ holderIdentity?: string }>;

/** Makes the release this resource's, or throws `Conflict`. Resources of different kinds can share a name. */
export async function acquireOwnership(resource: Resource, { mayAdopt }: { mayAdopt?: boolean }): Promise<void> {
  const { session, object } = resource;
  const release = releaseLabel(resource.release);
  for (;;) {
    const held = await session.kube.get<OwnerLease>(ownerLeaseOf(resource.release));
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
    if (held) await deleteLease(resource, held);
    await session.kube.create(leaseOwnedBy(resource)).catch(ignoring(409));
  }
}

export async function releaseOwnership(resource: Resource): Promise<void> {
  const held = await resource.session.kube.get<OwnerLease>(ownerLeaseOf(resource.release));
  if (held?.spec?.holderIdentity === groupKindOf(resource.object)) await deleteLease(resource, held);
}

function leaseOwnedBy(resource: Resource): OwnerLease {
  const { apiVersion, kind, ...identity } = ownerLeaseOf(resource.release);
  const { object } = resource;
  const { name, uid = '' } = object.metadata;
  const ownerReferences = [{ apiVersion: object.apiVersion, kind: object.kind, name, uid }];
  const metadata = { ...identity, labels: { [LABELS.bookkeepingOf]: name }, ownerReferences };
  return { apiVersion, kind, metadata, spec: { holderIdentity: groupKindOf(object) } };
}

function deleteLease(resource: Resource, { metadata: { uid } }: OwnerLease): Promise<void> {
  return resource.session.kube.delete(ownerLeaseOf(resource.release), { uid }).catch(ignoring(409));
}

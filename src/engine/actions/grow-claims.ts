import { mapConcurrently } from '../../collections.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { markOf } from '../../release/marks.js';
import { withEntry } from '../decide/record.js';
import { claimsToGrow, withClaimSizesOf } from '../model/claim-sizes.js';
import { contentOf } from '../model/fields.js';
import { CLAIM } from '../model/kinds.js';
import { deletesItsClaims } from '../model/stateful-sets.js';
import { listIn } from '../observe/live.js';
import { Attempt } from './attempt.js';
import { createSuccessor } from './successor.js';

/**
 * Grows a StatefulSet's claims, and gives it templates to match. For that it must be deleted and made again, while its
 * pods run on without it. What is to be made is on record meanwhile, so that whoever comes next can finish.
 */
export async function growClaims(attempt: Attempt, live: KubeObject, manifest: KubeObject): Promise<void> {
  const { kube, release } = attempt.access;
  const claims = await listIn(kube, CLAIM, [live]);
  await attempt.confirmLock();
  await mapConcurrently(claimsToGrow(live, manifest, claims), ({ claim, patch }) =>
    kube.patch(refOf(claim), 'merge', patch),
  );

  const { metadata, ...content } = contentOf(withClaimSizesOf(manifest, live));
  const successor = {
    ...content,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...markOf(release) },
      managedFields: live.metadata.managedFields,
    },
  };
  await attempt.updateRecord((record) => withEntry(record, keyOf(live), { uid: undefined, successor }));
  if (deletesItsClaims(live)) await disownClaims(attempt, live);
  await kube.delete(refOf(live), { uid: live.metadata.uid, propagation: 'Orphan' });
  attempt.wrote++;
  await restoreSuccessor(attempt, keyOf(live));
}

/** The garbage collector would spare the claims too, but only those that it has heard of by then. */
async function disownClaims(attempt: Attempt, live: KubeObject): Promise<void> {
  const { kube } = attempt.access;
  const { uid } = live.metadata;
  await kube.patch(refOf(live), 'merge', {
    metadata: { uid },
    spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } },
  });
  const owned = (await listIn(kube, CLAIM, [live])).filter(({ metadata }) =>
    metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  await mapConcurrently(owned, ({ metadata: { ownerReferences, ...claim } }) =>
    kube.patch({ ...CLAIM, name: claim.name, namespace: claim.namespace }, 'merge', {
      metadata: { uid: claim.uid, ownerReferences: ownerReferences?.filter((owner) => owner.uid !== uid) },
    }),
  );
}

/** Finishes what `growClaims` has begun, if anything. Returns whether there was. */
export async function restoreSuccessor(attempt: Attempt, key: string): Promise<boolean> {
  const isSet = key.startsWith('StatefulSet.apps/');
  const { successor } = (isSet && (await attempt.readRecord()).objects[key]) || {};
  if (!successor) return false;
  for (let round = 0; !(await createSuccessor(attempt.access.kube, successor)); round++)
    await attempt.pause(round, {
      object: labelOf(successor),
      cause: 'it is letting go of its pods, in order to get larger claim templates',
    });
  await attempt.updateRecord((record) => withEntry(record, key, { uid: undefined, successor: undefined }));
  return true;
}

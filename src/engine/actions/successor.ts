import { valueAt } from '../../collections.js';
import { ignoring } from '../../kube/errors.js';
import { Kube } from '../../kube/kube.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';

/**
 * Makes a StatefulSet again for its orphaned pods. Returns false while its predecessor is being deleted.
 * One whose deletion has not begun stays.
 */
export async function createSuccessor(kube: Kube, successor: KubeObject): Promise<boolean> {
  const live = (await kube.get(refOf(successor))) ?? (await kube.create(successor).catch(ignoring(409)));
  if (!live || live.metadata.deletionTimestamp) return false;
  // Whoever creates an object owns all its fields, and later applies could then remove none.
  const { managedFields, uid } = { ...live.metadata, managedFields: successor.metadata.managedFields };
  const policy = valueAt(successor, ['spec', 'persistentVolumeClaimRetentionPolicy']);
  await kube.patch(refOf(live), 'merge', {
    metadata: { uid, managedFields },
    spec: { persistentVolumeClaimRetentionPolicy: policy },
  });
  return true;
}

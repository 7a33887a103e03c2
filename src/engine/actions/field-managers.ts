import type { Kube } from '../../kube/kube.js';
import { FIELD_MANAGER, refOf, type KubeObject, type ManagedFields } from '../../protocol/objects.js';
import { clashesBetween } from '../decide/like-kubectl.js';
import { fieldsOf, isOurEntry, isTakenOver } from '../model/managed-fields.js';

/** Makes us the owner of what the previous tool wrote. Otherwise a field dropped from the Plan would stay for ever. */
export async function takeOverFields(kube: Kube, live: KubeObject, { fromOthers = true } = {}): Promise<KubeObject> {
  const { managedFields = [], resourceVersion, uid } = live.metadata;
  const isTaken = (entry: ManagedFields): boolean => (fromOthers ? isTakenOver(entry) : isOurEntry(entry));
  const taken = managedFields.filter(isTaken);
  if (taken.every(({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply')) return live;
  const fieldsV1 = fieldsOf(taken);
  const ours = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: taken[0]?.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1,
  };
  const metadata = { uid, resourceVersion, managedFields: [ours, ...managedFields.filter((each) => !isTaken(each))] };
  return kube.patch(refOf(live), 'merge', { metadata });
}

/** Removes the live fields that rule out the manifest's. Returns nothing if there are none. */
export async function clearClashes(
  kube: Kube,
  manifest: KubeObject,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  const clashes = clashesBetween(manifest, live);
  if (clashes.length === 0) return undefined;
  // A patch that sets an old resourceVersion is refused, which fences this one.
  const fence = { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion };
  return takeOverFields(kube, await kube.patch(refOf(live), 'json', [fence, ...clashes]), { fromOthers: false });
}

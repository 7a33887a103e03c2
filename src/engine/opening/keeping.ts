import { groupKindOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { DataKind } from '../../protocol/workflows.js';
import { asksToBeKept, isAmbient } from '../compare/ownership.js';
import { dataKindOf, isClaim, isDefinition, isNamespace } from '../kinds.js';
import { claimsOf } from '../pod-spec.js';
import { definedBy } from './placement.js';

/** Says, for each object that has left the Plan and is to stay, why. */
export function reasonsToKeep(
  leaving: KubeObject[],
  planned: KubeObject[],
  alsoDelete: DataKind[],
): Map<KubeObject, string> {
  const reasons = new Map<KubeObject, string>();
  for (const object of leaving) {
    const reason = ownReason(object, alsoDelete);
    if (reason) reasons.set(object, reason);
  }
  // What is kept for another's sake may itself need something, so the list grows as it is walked.
  const candidates = leaving.filter((object) => dataKindOf(object));
  const staying = [...planned, ...reasons.keys()];
  for (const user of staying) {
    for (const object of candidates.filter((each) => !reasons.has(each) && dependsOn(user, each))) {
      reasons.set(object, `${labelOf(user)} stays, and needs it`);
      staying.push(object);
    }
  }
  return reasons;
}

function ownReason(object: KubeObject, alsoDelete: DataKind[]): string | undefined {
  const dataKind = dataKindOf(object);
  if (asksToBeKept(object)) return 'its annotation says to keep it';
  if (!dataKind) return isAmbient(object) ? 'every namespace has it' : undefined;
  return alsoDelete.includes(dataKind) ? undefined : `it may hold data; --delete ${dataKind} deletes it`;
}

function dependsOn(user: KubeObject, object: KubeObject): boolean {
  const { name, namespace } = object.metadata;
  if (isNamespace(object)) return user.metadata.namespace === name && !isAmbient(user);
  if (isDefinition(object)) return groupKindOf(user) === definedBy(object);
  if (isClaim(object)) return user.metadata.namespace === namespace && claimsOf(user).includes(name);
  return isClaim(user) && (user as KubeObject<{ volumeName?: string }>).spec?.volumeName === name;
}

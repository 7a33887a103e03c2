import { keyOf, type KubeObject } from '../../protocol/objects.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { asksToBeKept, isMarkedBy, markedBy } from '../../release/marks.js';
import { isClaim, isStatefulSet } from '../model/kinds.js';
import { deletesItsClaims, isClaimOf, isNamedFor } from '../model/stateful-sets.js';
import type { Entries } from './ownership.js';

// Kubernetes deletes more than it is asked to: what an object owns, and the claims of some StatefulSets.

export interface Cascades {
  release: ReleaseRef;
  /** The claims, and the objects with owners, beside the objects that may go. */
  dependants?: KubeObject[];
  entries?: Entries;
}

/** What Kubernetes would delete along with an object, however many owners lie between. `going` are other UIDs that go. */
export function casualtiesOf(
  object: KubeObject,
  dependants: KubeObject[],
  going: ReadonlySet<string | undefined> = new Set(),
): KubeObject[] {
  const { uid, namespace } = object.metadata;
  const intact = dependants.filter(({ metadata }) => !metadata.deletionTimestamp);
  const isItsClaim = (each: KubeObject): boolean =>
    isClaim(each) && each.metadata.namespace === namespace && isNamedFor(object, each.metadata.name);
  const casualties = new Set(deletesItsClaims(object) ? intact.filter(isItsClaim) : []);
  const owners = new Set([uid]);
  for (let known = 0; known < owners.size;) {
    known = owners.size;
    for (const each of intact) {
      const uids = (each.metadata.ownerReferences ?? []).map((owner) => owner.uid);
      if (!uids.some((id) => owners.has(id)) || !uids.every((id) => owners.has(id) || going.has(id))) continue;
      casualties.add(each);
      // What a pod owns, such as an ephemeral volume, was never meant to outlast it.
      if (each.kind !== 'Pod') owners.add(each.metadata.uid);
    }
  }
  return [...casualties];
}

/** Whether a casualty must stay even if the user agrees to lose the owner's data. */
export function mustOutlive(owner: KubeObject, casualty: KubeObject, { release, entries = {} }: Cascades): boolean {
  if (markedBy(casualty) && !isMarkedBy(casualty, release)) return true;
  if (!isClaim(casualty)) return false;
  if (asksToBeKept(casualty) || entries[keyOf(casualty)]?.protected) return true;
  if (!isStatefulSet(owner)) return !casualty.metadata.ownerReferences?.[0]?.controller;
  return !isClaimOf(owner, casualty) || Boolean(entries[keyOf(owner)]?.foundClaims?.includes(casualty.metadata.name));
}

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

/** What Kubernetes would delete along with an object. */
export function casualtiesOf(object: KubeObject, dependants: KubeObject[]): KubeObject[] {
  const { uid, namespace } = object.metadata;
  return dependants.filter(({ kind, metadata }) => {
    if (metadata.deletionTimestamp) return false;
    const isOnlyOwner = metadata.ownerReferences?.length === 1 && metadata.ownerReferences[0]?.uid === uid;
    const isItsClaim =
      kind === 'PersistentVolumeClaim' && metadata.namespace === namespace && isNamedFor(object, metadata.name);
    return isOnlyOwner || (deletesItsClaims(object) && isItsClaim);
  });
}

/** Whether a casualty is more than a part of its owner, as a ReplicaSet is of a Deployment. */
export function mustOutlive(owner: KubeObject, casualty: KubeObject, { release, entries = {} }: Cascades): boolean {
  if (markedBy(casualty) && !isMarkedBy(casualty, release)) return true;
  if (!isClaim(casualty)) return false;
  if (asksToBeKept(casualty) || entries[keyOf(casualty)]?.protected) return true;
  if (!isStatefulSet(owner)) return !casualty.metadata.ownerReferences?.[0]?.controller;
  return !isClaimOf(owner, casualty) || Boolean(entries[keyOf(owner)]?.foundClaims?.includes(casualty.metadata.name));
}

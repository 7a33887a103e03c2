import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { asksToBeKept, isMarkedBy, markedBy } from '../../release/marks.js';
import { isClaim, isStatefulSet } from '../model/kinds.js';
import { isClaimOf, isNamedFor, deletesItsClaims, ordinalsLostBy, wasScaledByOthers } from '../model/stateful-sets.js';
import { writes, type Change } from './compare.js';
import type { Goal } from './goal.js';
import type { Entries } from './ownership.js';
import type { Snapshot } from './snapshot.js';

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

/** Under `whenScaled: Delete`, an update with fewer replicas deletes claims. */
export function scaleDownFindings(
  { index, release, options }: Goal,
  { claims, record }: Snapshot,
  changes: Change[],
): { problems: Problem[]; warnings: Problem[] } {
  const findings = { problems: [] as Problem[], warnings: [] as Problem[] };
  for (const change of changes) {
    const { live, manifest } = change;
    const ordinals = live && writes(change) ? ordinalsLostBy(manifest, live) : [];
    if (!live || ordinals.length === 0) continue;
    const lost = claims.filter(
      ({ metadata: { name, namespace } }) =>
        namespace === live.metadata.namespace &&
        isNamedFor(live, name) &&
        ordinals.includes(Number(name.split('-').at(-1))),
    );
    const effect = `scaling it down deletes ${lost.length > 0 ? listSome(lost.map(labelOf)) : 'claims'}, as its whenScaled policy says`;
    if (lost.some((claim) => mustOutlive(live, claim, { release, entries: record.objects })))
      findings.problems.push(
        index.problemWith(
          change,
          `${effect}, and not all are the release's to delete; first set that policy to Retain`,
        ),
      );
    else if (wasScaledByOthers(live) && !options.alsoDelete?.includes('claims'))
      findings.problems.push(
        index.problemWith(
          change,
          `someone else has scaled it up, and ${effect}; raise its replicas, or pass --delete claims`,
        ),
      );
    else findings.warnings.push(index.problemWith(change, effect));
  }
  return findings;
}

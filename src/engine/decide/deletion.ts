import { groupKindOf, keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { DataKind, ReleaseRef } from '../../protocol/workflows.js';
import { ANNOTATIONS, markedBy } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { dataKindOf, definedBy, isClaim, isDefinition, isNamespace, isStatefulSet } from '../model/kinds.js';
import { Phase } from '../model/phases.js';
import { isHelper } from '../model/plan-index.js';
import { claimsOf } from '../model/pod-spec.js';
import { deletesItsClaims, isClaimOf } from '../model/stateful-sets.js';
import type { Goal } from './goal.js';
import { entriesNotIn, helperRunOf, isOurs, isPreexisting, type Entries } from './ownership.js';
import type { Snapshot } from './snapshot.js';

/** An object of the release that the Plan no longer holds. */
export interface PruneCandidate {
  key: string;
  entry: Entry;
  live: KubeObject;
  /** Why it is kept, if it is. */
  keptBecause?: string;
}

/** A namespace that is kept only for this reason can be deleted once a destroy has unlocked the release. */
export const HOLDS_THE_RECORD = "it holds the release's record";

/** Decides which objects outside the Plan are deleted, and which are kept. What is gone or not ours is left out. */
export function decidePruning(
  { index, release, options }: Goal,
  { live, claims }: Snapshot,
  entries: Entries,
): { candidates: PruneCandidate[]; warnings: Problem[] } {
  const planned = [...index.items.values()].filter(({ step }) => !isHelper(step)).map(({ object }) => object);
  const recorded = entriesNotIn(index, entries).flatMap(([key, { kept, makesWayFor, ...entry }]) => {
    const object = live.get(key);
    return object && isOurs(object, entry, release) ? [{ key, entry, live: object }] : [];
  });
  const sets = recorded.filter((each) => isStatefulSet(each.live) && !asksToBeKept(each.live));
  const derived = sets.flatMap((set) => (deletesItsClaims(set.live) ? [] : claimsLeftBy(set, claims)));
  const plannedSets = planned.filter(isStatefulSet);
  const isInUse = ({ entry, live }: PruneCandidate): boolean =>
    entry.unmarked === 'derived' && plannedSets.some((set) => isClaimOf(set, live));
  const ours = [...new Map([...recorded, ...derived].map((each) => [each.key, each])).values()].filter(
    (each) => !isInUse(each),
  );

  const objects = ours.map((each) => each.live);
  const reasons = reasonsToKeep(objects, planned, options.alsoDelete ?? []);
  const candidates = ours.map(({ key, entry, live }) => {
    const keptBecause = reasons.get(live) ?? (isHome(live, release) ? HOLDS_THE_RECORD : undefined);
    const identity = { uid: live.metadata.uid, ...(keptBecause && { kept: true as const }) };
    return { key, entry: { ...entry, ...identity }, live, keptBecause };
  });
  const warnings = sets
    .filter((set) => deletesItsClaims(set.live))
    .map((set) => ({
      message: `${labelOf(set.live)} takes its claims with it, as its persistentVolumeClaimRetentionPolicy says`,
    }));
  return { candidates, warnings };
}

/** A run deletes its own helpers. The holder of the lock also deletes other runs', since those runs have ended. */
export function helpersToDelete(
  live: KubeObject[],
  { release, runId, holdsLock }: { release: ReleaseRef; runId: string; holdsLock: boolean },
): KubeObject[] {
  return live.filter((object) => {
    const maker = helperRunOf(object, release);
    return maker !== undefined && (holdsLock || maker === runId) && !object.metadata.deletionTimestamp;
  });
}

export function asksToBeKept({ metadata: { annotations = {} } }: KubeObject): boolean {
  return annotations[ANNOTATIONS.keep] === 'true' || annotations['helm.sh/resource-policy'] === 'keep';
}

function isHome(object: KubeObject, release: ReleaseRef): boolean {
  return isNamespace(object) && object.metadata.name === release.namespace;
}

/** The claims that a StatefulSet made outlive it, so they become ours to list and, on request, to delete. */
function claimsLeftBy({ entry: { step, order }, live: set }: PruneCandidate, claims: KubeObject[]): PruneCandidate[] {
  const place = { step, order: order - Phase.Workloads + Phase.Wiring };
  return claims
    .filter((claim) => isClaimOf(set, claim) && !markedBy(claim))
    .map((live) => ({ key: keyOf(live), entry: { ...refOf(live), ...place, unmarked: 'derived' }, live }));
}

function reasonsToKeep(objects: KubeObject[], planned: KubeObject[], alsoDelete: DataKind[]): Map<KubeObject, string> {
  const reasons = new Map<KubeObject, string>();
  for (const object of objects) {
    const reason = ownReason(object, alsoDelete);
    if (reason) reasons.set(object, reason);
  }
  // What is kept for another's sake may itself need something, so the list grows as it is walked.
  const holdingData = objects.filter((object) => dataKindOf(object));
  const staying = [...planned, ...reasons.keys()];
  for (const user of staying) {
    for (const object of holdingData.filter((each) => !reasons.has(each) && dependsOn(user, each))) {
      reasons.set(object, `${labelOf(user)} stays, and needs it`);
      staying.push(object);
    }
  }
  return reasons;
}

function ownReason(object: KubeObject, alsoDelete: DataKind[]): string | undefined {
  const dataKind = dataKindOf(object);
  if (asksToBeKept(object)) return 'its annotation says to keep it';
  if (!dataKind) return isPreexisting(object) ? 'every namespace has it' : undefined;
  return alsoDelete.includes(dataKind) ? undefined : `it may hold data; --delete ${dataKind} deletes it`;
}

function dependsOn(user: KubeObject, object: KubeObject): boolean {
  const { name, namespace } = object.metadata;
  if (isNamespace(object)) return user.metadata.namespace === name && !isPreexisting(user);
  if (isDefinition(object)) return groupKindOf(user) === definedBy(object);
  if (isClaim(object)) return user.metadata.namespace === namespace && claimsOf(user).includes(name);
  return isClaim(user) && (user as KubeObject<{ volumeName?: string }>).spec?.volumeName === name;
}

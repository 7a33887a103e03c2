import { groupBy } from '../../collections.js';
import { depthsOf } from '../../plan/graph.js';
import { isSecret, lateValuesOf } from '../../plan/late-values.js';
import { ownerOf } from '../../plan/phases.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { releaseLabel, type ReleaseRef } from '../../protocol/workflows.js';
import { ANNOTATIONS, foreignMarksOn, isMarkedBy, LABELS, markedBy } from '../../release/marks.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { isNamespace, isNewerDefinition, isStatefulSet } from '../model/kinds.js';
import { isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { isNamedFor } from '../model/stateful-sets.js';
import { orderOf, tiersWithin } from '../model/tiers.js';
import { stepsToDecide, type Goal } from './goal.js';
import type { Live, Snapshot } from './snapshot.js';

export type Entries = ReleaseRecord['objects'];

/** Ours means listed in the record, marked, and the very object that was recorded. */
export function isOurs(live: KubeObject, entry: Entry | undefined, release: ReleaseRef): boolean {
  const isSame = entry?.uid === live.metadata.uid;
  if (entry?.unmarked === 'derived') return isSame && !markedBy(live);
  return entry !== undefined && isMarkedBy(live, release) && (isSame || !entry.uid || entry.unmarked === 'adopting');
}

/** The run that made an object as one of this release's helpers. */
export function helperRunOf(live: KubeObject, release: ReleaseRef): string | undefined {
  return isMarkedBy(live, release) ? live.metadata.labels?.[LABELS.run] : undefined;
}

/** A run deletes its own helpers. The holder of the lock also deletes other runs', since those runs have ended. */
export function helpersOf(
  live: KubeObject[],
  { release, runId, holdsLock }: { release: ReleaseRef; runId: string; holdsLock: boolean },
): KubeObject[] {
  return live.filter((object) => {
    const maker = helperRunOf(object, release);
    return maker !== undefined && (holdsLock || maker === runId) && !object.metadata.deletionTimestamp;
  });
}

export function isBeingAdopted(live: KubeObject, entry: Entry | undefined): boolean {
  return entry?.unmarked === 'adopting' && entry.uid === live.metadata.uid;
}

/** Objects that are there before any Plan can create them, so that naming one is no takeover. */
export function isPreexisting(object: KubeObject): boolean {
  return isNamespace(object) || (object.kind === 'ServiceAccount' && object.metadata.name === 'default');
}

export function whyForeign(live: KubeObject, release: ReleaseRef): string {
  const owner = markedBy(live);
  if (owner && !isMarkedBy(live, release)) {
    return `belongs to release ${releaseLabel(owner)}; to move it here, pass --take-from ${releaseLabel(owner)}`;
  }
  const [controller] = live.metadata.ownerReferences ?? [];
  const other = foreignMarksOn(live).owner?.label ?? (controller && labelOf(controller));
  const what = owner
    ? "carries this release's label, but is not the object in its record (it has another UID)"
    : `exists already, and belongs to ${other ?? 'no release'}`;
  return `${what}; to take it over, pass --adopt`;
}

/** The record's entries, without what an earlier run only guessed or meant to do. */
export function entriesOnRecord({ objects }: ReleaseRecord, { index: { items }, starting }: Goal): Entries {
  if (starting) return objects;
  // A workload that a run adopted only to replace it, and did not, was never ours.
  const entries = Object.entries(objects).filter(([, { unmarked, adoption }]) => unmarked !== 'derived' || !adoption);
  // An object whose kind was not yet served was recorded with a namespace, which it may turn out not to have.
  const scoped = entries.map(([key, entry]): [string, Entry] => {
    const { namespace, ...unscoped } = entry;
    return namespace && !items.has(key) && items.has(keyOf(unscoped)) ? [keyOf(unscoped), unscoped] : [key, entry];
  });
  return Object.fromEntries(scoped);
}

/** The number that a run's revision has, if it makes one. */
export function nextRevision({ history }: Pick<Snapshot, 'history'>): number {
  return (history.at(-1)?.number ?? 0) + 1;
}

/** Adds the Plan's lasting objects to the entries. A foreign one gets no UID, so that comparing it refuses it. */
export function decideOwnership(
  goal: Goal,
  snapshot: Snapshot,
  recorded: Entries,
): { entries: Entries; warnings: Problem[] } {
  const { index } = goal;
  const entries = { ...recorded };
  const depths = depthsOf(index.sequences);
  const phasesToDecide = [...groupBy(stepsToDecide(goal), ownerOf).values()].flatMap((phases) => [...phases.entries()]);
  const warnings: Problem[] = [];

  for (const [phase, step] of phasesToDecide.filter(([, each]) => !isHelper(each))) {
    const tierOf = tiersWithin(step.objects);
    for (const item of index.itemsOf(step)) {
      const [live, known] = [snapshot.live.get(item.key), recorded[item.key]];
      const origin = snapshot.unreadable.has(item.key)
        ? originOn(known)
        : originOf(item, live, known, goal, nextRevision(snapshot));
      if (live && origin.unmarked && !isOurs(live, known, goal.release))
        warnings.push(...adoptionWarnings(index, item, live));
      const generated = lateValuesOf(item.object).flatMap(([key, value]) => ('generate' in value ? [key] : []));
      const foundClaims = known || live ? known?.foundClaims : claimsAwaiting(item.object, snapshot.claims, recorded);
      entries[item.key] = {
        ...refOf(item.object),
        step: ownerOf(step),
        order: orderOf(depths.get(ownerOf(step)) ?? 0, phase, tierOf(item.object)),
        ...(known?.protected && { protected: true }),
        ...((step.protect || known?.pendingProtection) && { pendingProtection: true }),
        ...(known?.mustRestart && { mustRestart: true }),
        ...(known?.isUnproven && { isUnproven: true }),
        ...(known?.oldStatus && { oldStatus: known.oldStatus }),
        ...(known?.staleSince && { staleSince: known.staleSince }),
        ...(known?.restartedIn && { restartedIn: known.restartedIn }),
        ...(known?.successor && { successor: known.successor }),
        ...(generated.length > 0 && { generated }),
        ...(step.chart && isSecret(item.object) && { mayBeMadeUp: true }),
        ...(foundClaims?.length && { foundClaims }),
        ...origin,
      };
    }
  }
  return { entries, warnings };
}

/** The claims of others that a new StatefulSet will mount, since they have the names that it would give its own. */
function claimsAwaiting(set: KubeObject, claims: KubeObject[], recorded: Entries): string[] {
  const isOnRecord = (claim: KubeObject): boolean => recorded[keyOf(claim)]?.uid === claim.metadata.uid;
  return (isStatefulSet(set) ? claims : [])
    .filter(
      (claim) =>
        claim.metadata.namespace === set.metadata.namespace &&
        isNamedFor(set, claim.metadata.name) &&
        !isOnRecord(claim),
    )
    .map(({ metadata }) => metadata.name);
}

/** Which object an entry stands for, and whether we created, adopted or merely found it. */
type Origin = Pick<Entry, 'uid' | 'unmarked' | 'created' | 'adoption'>;

function originOn({ uid, unmarked, created, adoption }: Origin = {}): Origin {
  return { uid, unmarked, created, adoption };
}

function originOf(
  { object }: PlanItem,
  live: KubeObject | undefined,
  known: Entry | undefined,
  goal: Goal,
  revision: number,
): Origin {
  const { release, options } = goal;
  if (!live || live.metadata.deletionTimestamp || helperRunOf(live, release))
    return isNamespace(object) ? { created: true } : {};
  const { uid, annotations } = live.metadata;
  if (isOurs(live, known, release))
    return { ...originOn(known), uid, unmarked: known?.unmarked === 'derived' ? 'adopting' : undefined };

  const owner = isMarkedBy(live, release) ? undefined : markedBy(live);
  // Labelling a Namespace or its default account takes it from nobody.
  if (!owner && isPreexisting(live))
    return { uid, ...(annotations?.[ANNOTATIONS.createdFor] === releaseLabel(release) && { created: true }) };
  // The consent to adopt ends with the run that had it.
  const isPermitted = owner
    ? donorsOf(goal).some((donor) => releaseLabel(donor) === releaseLabel(owner))
    : options.adopt;
  if (isPermitted && !isNewerDefinition(live, object)) return { uid, unmarked: 'adopting', adoption: { revision } };
  // No object has this UID, so a copy that carries our mark is not mistaken for ours.
  return isMarkedBy(live, release) ? { uid: 'none' } : {};
}

/** The releases whose objects a run may take over. */
export function donorsOf({ options, release }: Goal): ReleaseRef[] {
  return (options.takeFrom ?? []).map((label) => {
    const [name = '', namespace = release.namespace] = label.split('/').reverse();
    return { name, namespace };
  });
}

function adoptionWarnings(index: PlanIndex, item: PlanItem, live: KubeObject): Problem[] {
  const { owner } = foreignMarksOn(live);
  return [
    ...(owner ? [{ message: owner.warning }] : []),
    ...(live.metadata.ownerReferences ?? []).map(({ kind, name }) =>
      index.problemWith(item, `it is owned by ${kind} ${name}, and would be deleted with that`),
    ),
  ];
}

/** An object that passes for the one on record in all but its UID. A restore from backup makes such copies. */
export function isCopy(live: KubeObject, { uid, unmarked }: Entry, release: ReleaseRef): boolean {
  if (!uid || uid === live.metadata.uid || unmarked === 'adopting' || live.metadata.labels?.[LABELS.run]) return false;
  return unmarked === 'derived' ? !markedBy(live) : isMarkedBy(live, release);
}

/** The keys of the copies in namespaces that hold none of the release's original objects. */
export function restoredKeys(entries: Entries, live: Live, release: ReleaseRef): string[] {
  const existing = Object.entries(entries).flatMap(([key, entry]) => {
    const object = live.get(key);
    return object ? [{ key, entry, object }] : [];
  });
  const namespaces = groupBy(existing, ({ entry }) => (isNamespace(entry) ? entry.name : entry.namespace));
  return [...namespaces.values()].flatMap((group) => {
    const copies = group.filter(({ entry, object }) => isCopy(object, entry, release));
    // The Namespace itself may have stayed, with its contents restored into it.
    const hasOriginal = group.some(({ entry, object }) => entry.uid === object.metadata.uid && !isNamespace(entry));
    return hasOriginal || copies.every(({ entry }) => entry.unmarked) ? [] : copies.map(({ key }) => key);
  });
}

/** Refuses to go on after a restore, unless `adopt` confirms that the copies are the release's objects. */
export function decideRestore(
  { release, options, starting }: Goal,
  entries: Entries,
  live: Live,
): { entries: Entries; isRestored: boolean; problems: Problem[] } {
  const copies = (starting ? [] : restoredKeys(entries, live, release)).map(
    (key) => [key, { ...entries[key], uid: live.get(key)?.metadata.uid } as Entry] as const,
  );
  const message =
    `the release looks restored from a backup: ${listSome(copies.map(([, entry]) => labelOf(entry)))} ` +
    `${copies.length === 1 ? 'has' : 'have'} another UID than its record has. To go on with them as they are, add --adopt`;
  return {
    entries: { ...entries, ...Object.fromEntries(copies) },
    isRestored: copies.length > 0,
    problems: copies.length > 0 && !options.adopt ? [{ message }] : [],
  };
}

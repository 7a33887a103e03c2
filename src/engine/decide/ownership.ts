import { depthsOf } from '../../plan/graph.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { releaseLabel, type ReleaseRef } from '../../protocol/workflows.js';
import { isMarkedBy, LABELS, markedBy } from '../../release/marks.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { dataKindOf, isNamespace } from '../model/kinds.js';
import { phasesWithin } from '../model/phases.js';
import { isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import type { Goal } from './goal.js';
import type { Snapshot } from './snapshot.js';

export type Entries = ReleaseRecord['objects'];

const ORDERS_PER_DEPTH = 100;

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
  const other = helmReleaseOf(live) ? `the Helm release ${helmReleaseOf(live)}` : controller && labelOf(controller);
  const what = owner
    ? "carries this release's label, but is not the object in its record"
    : `exists already, and belongs to ${other ?? 'no release'}`;
  return `${what}; to take it over, pass --adopt`;
}

/** What the record lists and the Plan's lasting steps do not. */
export function entriesNotIn(index: PlanIndex, entries: Entries): [key: string, entry: Entry][] {
  return Object.entries(entries).filter(([key]) => {
    const item = index.items.get(key);
    return !item || isHelper(item.step);
  });
}

/** An object whose kind was not yet served was recorded with a namespace, which it may turn out not to have. */
export function withCorrectScopes(entries: Entries, { items }: PlanIndex): Entries {
  const corrected = Object.entries(entries).map(([key, entry]): [string, Entry] => {
    const { namespace, ...unscoped } = entry;
    return namespace && !items.has(key) && items.has(keyOf(unscoped)) ? [keyOf(unscoped), unscoped] : [key, entry];
  });
  return Object.fromEntries(corrected);
}

/** Adds the Plan's lasting objects to the record's. A foreign one gets no UID, so that comparing it refuses it. */
export function decideOwnership(
  goal: Goal,
  { record, live }: Snapshot,
): { entries: Entries; problems: Problem[]; warnings: Problem[] } {
  const { index } = goal;
  const entries = withCorrectScopes(record.objects, index);
  const depths = depthsOf([...index.steps.values()]);
  const [problems, warnings]: [Problem[], Problem[]] = [[], []];
  for (const step of index.steps.values()) {
    const phaseOf = phasesWithin(step.objects);
    for (const item of index.itemsOf(step)) {
      const [existing, known] = [live.get(item.key), entries[item.key]];
      if (isHelper(step)) {
        if (existing && dataKindOf(existing) && known && !step.onDestroy)
          problems.push(index.problemWith(item, 'holds data, and would be deleted with this temporary step'));
        continue;
      }
      const order = (depths.get(step.name) ?? 0) * ORDERS_PER_DEPTH + phaseOf(item.object);
      const identity = existing && identityOf(existing, known, goal);
      if (existing && identity?.unmarked && !isOurs(existing, known, goal.release))
        warnings.push(...adoptionWarnings(index, item, existing));
      entries[item.key] = {
        ...refOf(item.object),
        step: step.name,
        order,
        ...(step.protect && { protected: true }),
        ...identity,
      };
    }
  }
  return { entries, problems, warnings };
}

function identityOf(live: KubeObject, known: Entry | undefined, goal: Goal): Pick<Entry, 'uid' | 'unmarked'> {
  const { release, options } = goal;
  const { uid, deletionTimestamp } = live.metadata;
  if (deletionTimestamp || helperRunOf(live, release)) return {};
  if (isOurs(live, known, release)) return known?.unmarked === 'derived' ? { uid, unmarked: 'adopting' } : { uid };

  const owner = isMarkedBy(live, release) ? undefined : markedBy(live);
  const isPermitted = owner
    ? donorsOf(goal).some((donor) => releaseLabel(donor) === releaseLabel(owner))
    : options.adopt || isBeingAdopted(live, known);
  if (isPermitted) return { uid, unmarked: 'adopting' };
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
  const helm = helmReleaseOf(live);
  const advice = `instead delete its records: kubectl delete secret -l owner=helm,name=${helm}`;
  return [
    ...(helm
      ? [{ message: `"helm uninstall ${helm}" would still delete the objects adopted from it; ${advice}` }]
      : []),
    ...(live.metadata.ownerReferences ?? []).map(({ kind, name }) =>
      index.problemWith(item, `it is owned by ${kind} ${name}, and would be deleted with that`),
    ),
  ];
}

function helmReleaseOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.['meta.helm.sh/release-name'];
}

import type { FixedValue } from '../../plan/schema.js';
import { fillOutputs } from '../../plan/step-outputs.js';
import { suggestion } from '../../plan/suggest.js';
import { keyOf, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { FixedEntry, ReleaseRecord } from '../../release/record.js';
import { ActionFailure } from '../model/errors.js';
import { isJob } from '../model/kinds.js';
import { PlanIndex } from '../model/plan-index.js';
import type { Goal } from './goal.js';
import type { Snapshot } from './snapshot.js';

export interface FixedDecision extends Pick<ReleaseRecord, 'fixed' | 'pendingFixed'> {
  /** The keys of the Jobs that ran for a value which now changes. */
  unfixedJobs: string[];
  problems: Problem[];
  warnings: Problem[];
}

/** The object after which a value is fixed. */
export function afterOf({ after }: FixedValue, { release }: Goal): ObjectRef | undefined {
  return after && { namespace: release.namespace, ...after };
}

/** Refuses changes to fixed values. The Plan's own are pending: they replace the record's only if the run succeeds. */
export function decideFixed(goal: Goal, snapshot: Snapshot): FixedDecision {
  const { index, options } = goal;
  const { record } = snapshot;
  const unchanged = {
    fixed: record.fixed,
    pendingFixed: record.pendingFixed,
    unfixedJobs: [],
    problems: [],
    warnings: [],
  };
  if (goal.starting) return unchanged;
  // A value that is not known yet counts as the one on record, until its output has been read.
  const wanted = new Map(
    fixedValuesOf(index).flatMap(({ fixed, isKnown }) => {
      const value = isKnown ? fixed.value : record.fixed.find(({ name }) => name === fixed.name)?.value;
      return value === undefined ? [] : [[fixed.name, { ...fixed, value }] as const];
    }),
  );
  const known = knownValues(goal, snapshot).map((fixed, _, all) => renamed(fixed, all, wanted));
  if (goal.endsRelease) return { ...unchanged, fixed: known, pendingFixed: undefined };

  // After a destroy nothing is left to protect, but a Job that ran once did so for the old value.
  const isReinstall = record.revisions.length === 0;
  // A failed revision may have acted on a value of its own. Dropping it undoes that revision, but changing it does not.
  const tried = (record.pendingFixed ?? []).filter(
    ({ name, after }) => !after && goal.isNewInput && wanted.has(name) && !known.some((each) => each.name === name),
  );
  const changed = [...known.filter(({ holds }) => holds), ...tried].filter(
    ({ name, value }) => wanted.get(name)?.value !== value,
  );
  const refused = isReinstall ? [] : changed.filter(({ name }) => !options.unfix?.includes(name));
  const names = [...known, ...(record.pendingFixed ?? [])].map(({ name }) => name);
  const holds = ({ name, value }: FixedValue): boolean =>
    !isReinstall && known.some((each) => each.holds && each.name === name && each.value === value);
  return {
    fixed: isReinstall ? [] : known,
    pendingFixed: [...wanted.values()].map((fixed) => (holds(fixed) ? { ...fixed, holds: true } : fixed)),
    unfixedJobs: changed.flatMap((fixed) => (refused.includes(fixed) ? [] : (afterOf(fixed, goal) ?? []))).map(keyOf),
    problems: refused.map((fixed) => ({ message: refusalOf(fixed, wanted.get(fixed.name)) })),
    warnings: (options.unfix ?? [])
      .filter((name) => !names.includes(name))
      .map((name) => ({ message: `the release has no fixed value "${name}"${suggestion(name, names)}` })),
  };
}

/** Guards the fixed values that use an output, once the index has that. Throws `ActionFailure`. */
export function withFixedOutputs(record: ReleaseRecord, index: PlanIndex): ReleaseRecord {
  const pending = new Map(record.pendingFixed?.map((fixed) => [fixed.name, fixed]));
  for (const { fixed, isKnown } of fixedValuesOf(index)) {
    if (!isKnown || pending.get(fixed.name)?.value === fixed.value) continue;
    const held = record.fixed.find(({ name, holds }) => name === fixed.name && holds);
    if (held && held.value !== fixed.value && !record.deciding?.options.unfix?.includes(fixed.name))
      throw new ActionFailure({ cause: refusalOf(held, fixed) });
    pending.set(fixed.name, fixed);
  }
  return { ...record, pendingFixed: record.pendingFixed && [...pending.values()] };
}

function fixedValuesOf({ plan, outputIds, outputs }: PlanIndex): { fixed: FixedValue; isKnown: boolean }[] {
  return (plan.spec.fixed ?? []).map((fixed) => {
    const { filled, isKnown } = fillOutputs(fixed.value, outputIds, outputs);
    return { fixed: { ...fixed, value: typeof filled === 'string' ? filled : JSON.stringify(filled) }, isKnown };
  });
}

/** A value that moves into or out of a module changes its prefix, and is the same value. */
function renamed(fixed: FixedEntry, known: FixedEntry[], wanted: ReadonlyMap<string, FixedValue>): FixedEntry {
  const isSame = ({ name, value }: FixedValue): boolean =>
    value === fixed.value &&
    name.split('.').at(-1) === fixed.name.split('.').at(-1) &&
    !known.some((each) => each.name === name);
  return wanted.has(fixed.name) ? fixed : { ...fixed, name: [...wanted.values()].find(isSame)?.name ?? fixed.name };
}

/** The values of the last success, and those of a failed revision whose `after` was met while it ran. */
function knownValues(goal: Goal, snapshot: Snapshot): FixedEntry[] {
  const { fixed, pendingFixed = [] } = snapshot.record;
  const byName = new Map(fixed.map((each) => [each.name, each]));
  for (const pending of pendingFixed) {
    const after = afterOf(pending, goal);
    // An object that was there for the old value says nothing of the new one. A Job has to run again for it.
    const canTell = after && (isJob(after) || !byName.get(pending.name)?.holds);
    if (canTell && isMet(after, snapshot)) byName.set(pending.name, { ...pending, holds: true });
  }
  return [...byName.values()].map((each) =>
    each.holds || isMet(afterOf(each, goal), snapshot) ? { ...each, holds: true } : each,
  );
}

function isMet(after: ObjectRef | undefined, { record, live, begunJobs }: Snapshot): boolean {
  if (!after) return true;
  const key = keyOf(after);
  const [uid, mark] = [live.get(key)?.metadata.uid, record.jobs[key]];
  if (!isJob(after)) return uid !== undefined || record.objects[key]?.uid !== undefined;
  return Boolean(mark?.done.length) || (uid !== undefined && uid !== mark?.stale && begunJobs.has(uid));
}

function refusalOf({ name, value, reason }: FixedValue, wanted: FixedValue | undefined): string {
  const change = wanted ? `cannot change from "${value}" to "${wanted.value}"` : `("${value}") cannot be removed`;
  return `${name} ${change}: ${reason}. If you have dealt with that, pass --unfix ${name}`;
}

import type { FixedValue } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { keyOf, labelOf, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRecord } from '../../release/record.js';
import { isJob } from '../model/kinds.js';
import type { PruneCandidate } from './deletion.js';
import type { Goal } from './goal.js';
import type { Snapshot } from './snapshot.js';

/** Deleting this many objects needs no confirmation, whatever share of the release they are. */
const FEW = 5;

export interface FixedDecision {
  fixed: ReleaseRecord['fixed'];
  /** The keys of the Jobs that ran for a value which now changes. */
  unfixedJobs: string[];
  problems: Problem[];
  warnings: Problem[];
}

/** The object after which a value is fixed. */
export function afterOf({ after }: FixedValue, { release }: Goal): ObjectRef | undefined {
  return after && { namespace: release.namespace, ...after };
}

/** Refuses changes to the record's fixed values, and puts the Plan's own on record. */
export function decideFixed(goal: Goal, snapshot: Snapshot): FixedDecision {
  const { index, options } = goal;
  const { record } = snapshot;
  if (goal.endsRelease) return { fixed: record.fixed, unfixedJobs: [], problems: [], warnings: [] };
  const wanted = new Map(index.plan.spec.fixed?.map((fixed) => [fixed.name, fixed]));
  const inForce = record.fixed.filter((fixed) => fixed.holds || isMet(afterOf(fixed, goal), snapshot));
  const changed = inForce.filter(({ name, value }) => wanted.get(name)?.value !== value);
  // After a destroy nothing is left to protect, but a Job that ran once did so for the old value.
  const isReinstall = record.revisions.length === 0;
  const refused = isReinstall ? [] : changed.filter(({ name }) => !options.unfix?.includes(name));
  const holds = ({ name, value }: FixedValue): boolean =>
    !isReinstall && inForce.some((fixed) => fixed.name === name && fixed.value === value);

  const names = record.fixed.map(({ name }) => name);
  return {
    fixed: [...wanted.values()].map((fixed) => (holds(fixed) ? { ...fixed, holds: true } : fixed)),
    unfixedJobs: changed.flatMap((fixed) => (refused.includes(fixed) ? [] : (afterOf(fixed, goal) ?? []))).map(keyOf),
    problems: refused.map((fixed) => ({ message: index.mask(refusalOf(fixed, wanted.get(fixed.name))) })),
    warnings: (options.unfix ?? [])
      .filter((name) => !names.includes(name))
      .map((name) => ({ message: `the release has no fixed value "${name}"${suggestion(name, names)}` })),
  };
}

function isMet(after: ObjectRef | undefined, { record, live, begunJobs }: Snapshot): boolean {
  if (!after) return true;
  const key = keyOf(after);
  const object = live.get(key);
  if (!isJob(after)) return object !== undefined || record.objects[key]?.uid !== undefined;
  return Boolean(record.jobs[key]?.done.length) || (object !== undefined && begunJobs.has(object.metadata.uid));
}

function refusalOf({ name, value, reason }: FixedValue, wanted: FixedValue | undefined): string {
  const change = wanted ? `cannot change from "${value}" to "${wanted.value}"` : `("${value}") cannot be removed`;
  return `${name} ${change}: ${reason}. If you have dealt with that, pass --unfix ${name}`;
}

/** Reasons not to delete these objects. A destroy is itself the user's consent. */
export function pruningProblems(goal: Goal, snapshot: Snapshot, deleted: PruneCandidate[]): Problem[] {
  if (goal.endsRelease || deleted.length === 0) return [];
  const protectedOnes = deleted
    .filter(({ entry }) => entry.protected)
    .map(({ entry }) => ({
      message: `${labelOf(entry)} is protected, and would be deleted; first deploy it without "protect" on step ${entry.step}`,
    }));
  const mayBeMistaken = goal.isNewInput && !goal.options.allowMassPrune;
  return [...protectedOnes, ...(mayBeMistaken ? likelyMistakes(goal, snapshot, deleted) : [])];
}

function* likelyMistakes(
  { index }: Goal,
  { record, history }: Snapshot,
  deleted: PruneCandidate[],
): Generator<Problem> {
  const which = listSome(deleted.map(({ entry }) => labelOf(entry)));
  const confirm = 'confirm with --yes, or the option allowMassPrune';
  const [kind, lastKind] = [index.stored.kind, history.at(-1)?.kind];
  const total = Object.values(record.objects).filter(({ kept }) => !kept).length;
  // A Plan that drops most of a release is more often a wrong folder or a broken render than a wish.
  if (kind === 'Plan' && deleted.length > FEW && deleted.length * 2 > total)
    yield { message: `this would delete ${deleted.length} of the release's ${total} objects (${which}); ${confirm}` };
  // Resources of two kinds that have one name are one release, which is seldom meant.
  if (lastKind && lastKind !== kind) {
    const advice = `give it another name, or ${confirm}`;
    yield { message: `a ${lastKind} has this name, and this ${kind} would delete its objects (${which}); ${advice}` };
  }
}

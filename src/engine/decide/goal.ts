import { isDeepStrictEqual } from 'node:util';
import { objectsOf, ownerOf, type Occasion } from '../../plan/phases.js';
import type { Plan, Step } from '../../plan/schema.js';
import type { Options } from '../../protocol/options.js';
import { refuse, type Problem } from '../../protocol/problems.js';
import type { Version } from '../../protocol/version.js';
import { releaseLabel, type ReleaseRef } from '../../protocol/workflows.js';
import { fallbackAmong, type Entry, type Revision, type StoredPlan } from '../../release/record.js';
import type { Rendered, RunRequest } from '../contract.js';
import { isHelper, type PlanIndex } from '../model/plan-index.js';
import type { Entries } from './ownership.js';
import type { Unknowns } from './unknowns.js';

/** What a user asked for, in their own words. */
export interface Source {
  resource: unknown;
  params?: Record<string, unknown>;
}

export interface VerbRules {
  ifBusy: NonNullable<Options['ifBusy']>;
  /** The Plan is new input: it may lack a namespace, and may prune by mistake. */
  isNewInput?: true;
  /** The Plan is an earlier revision's, whose Jobs have run and whose steps were approved. */
  restoresRevision?: true;
  /** That revision is the present one. No Job or hook runs, and only pods change. */
  onlyRestarts?: true;
  /** Every object leaves, only onDestroy steps run, and no revision is made. */
  endsRelease?: true;
}

/** All that the engine knows of the verbs, once a goal is made. */
export const VERB_RULES: Record<Occasion, VerbRules> = {
  deploy: { ifBusy: 'fail', isNewInput: true },
  rollback: { ifBusy: 'supersede', restoresRevision: true },
  restart: { ifBusy: 'fail', restoresRevision: true, onlyRestarts: true },
  destroy: { ifBusy: 'fail', endsRelease: true },
  test: { ifBusy: 'fail' },
};

/** The state that a run is to bring about. */
export interface Goal extends VerbRules {
  release: ReleaseRef;
  options: Options;
  index: PlanIndex;
  /** The source, or its store digest if it is stored already. */
  source?: Source | string;
  /** For the record: the values of a new input's parameters, with secrets masked. */
  params?: Record<string, unknown>;
  version?: Version;
  /** The revision whose Plan and captured files are used again. */
  origin?: Revision;
  warnings: Problem[];
  /** What an earlier round of this decision has found to be not known yet. */
  unknowns: Unknowns;
  /** The charts that refused to be rendered, by step. Each is postponed, and refuses the run unless that explains it. */
  failures: ReadonlyMap<string, NonNullable<Rendered['failure']>>;
  /** Set if only one step is decided, as it starts. If its chart has just been rendered, its objects may be others. */
  starting?: { step: string; isRendered: boolean };
}

/** The number of the revision that a rollback returns to. */
export function rollbackToOf({ restoresRevision, onlyRestarts, origin }: Goal): number | undefined {
  return restoresRevision && !onlyRestarts ? origin?.number : undefined;
}

/** The steps and phases that a decision is about. */
export function stepsToDecide({ index, starting }: Goal): Step[] {
  return [...index.steps.values()].filter((step) => !starting || ownerOf(step) === starting.step);
}

/** The entries that a decision may prune. An object that makes way for a successor is left to that one's step. */
export function entriesToPrune({ index, starting }: Goal, entries: Entries): [key: string, entry: Entry][] {
  if (!starting) return entriesNotIn(index, entries);
  const isOthers = ({ makesWayFor }: Entry): boolean => {
    const successor = index.steps.get(makesWayFor ?? '');
    return successor !== undefined && ownerOf(successor) !== starting.step;
  };
  return starting.isRendered ? entriesNotIn(index, entries).filter(([, entry]) => !isOthers(entry)) : [];
}

export function rollbackTarget({ release, options }: RunRequest, revisions: Revision[]): Revision {
  const cannot = (why: string): never => refuse(`cannot roll back ${releaseLabel(release)}: ${why}`);
  const present = revisions.at(-1) ?? cannot('there is no such release');
  if (options.from !== undefined && options.from !== present.number)
    cannot(`revision ${present.number} has been deployed since`);
  if (options.revision === undefined)
    return revisionBefore(revisions) ?? cannot(`no revision before ${present.number} succeeded`);
  return (
    revisions.find(({ number }) => number === options.revision) ??
    cannot(`it has no revision ${options.revision}, only ${revisions.map(({ number }) => number).join(', ')}`)
  );
}

/** Where a rollback goes by default. A revision that only repaired drift, or changed no object, is no other version. */
export function revisionBefore(revisions: Revision[]): Revision | undefined {
  const [earlier, present] = [revisions.slice(0, -1), revisions.at(-1)];
  const isSame = ({ essence, captures }: Revision): boolean =>
    present?.outcome === 'succeeded' && essence === present.essence && isDeepStrictEqual(captures, present.captures);
  return fallbackAmong(earlier.filter((each) => !isSame(each))) ?? fallbackAmong(earlier);
}

/** The steps of a rollback's Plan that may replace objects, because the revisions that it undoes were allowed to. */
export function replacingSteps(later: StoredPlan[], plan: Plan): string[] {
  const namesIn = (step: Step): string[] => [
    step.name,
    ...objectsOf(step).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
  ];
  const allowed = new Set(
    later.flatMap((each) => each.plan.spec.steps.filter(({ replace }) => replace).flatMap(namesIn)),
  );
  return plan.spec.steps
    .filter((step) => !step.replace && namesIn(step).some((name) => allowed.has(name)))
    .map(({ name }) => name);
}

/** What the record lists and the Plan's lasting steps do not. */
export function entriesNotIn(index: PlanIndex, entries: Entries): [key: string, entry: Entry][] {
  return Object.entries(entries).filter(([key]) => {
    const item = index.items.get(key);
    return !item || isHelper(item.step);
  });
}

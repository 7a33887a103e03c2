import type { KubeObject } from '../../protocol/objects.js';
import { distinct, type Problem } from '../../protocol/problems.js';
import type { ReleaseRecord } from '../../release/record.js';
import { isGate } from '../model/plan-index.js';
import type { Change } from './compare.js';
import { chartsDigestOf, isRepeatOf } from './digests.js';
import { refine, writesToTry } from './dry-runs.js';
import { unorderedConfigWarnings } from './effects.js';
import { decideFixed } from './fixed.js';
import { dueGates } from './gates.js';
import { entriesToPrune, stepsToDecide, type Goal } from './goal.js';
import {
  definitionWarnings,
  helperProblems,
  podDataProblems,
  pruningProblems,
  restoredSecretWarnings,
  scaleDownFindings,
} from './guards.js';
import { memberStepProblems, refineMembers, withMemberCounts } from './members.js';
import { decideOwnership, decideRestore, entriesOnRecord, nextRevision, type Entries } from './ownership.js';
import { decidePruning, leaves, strangersIn, type PruneCandidate } from './pruning.js';
import { decidePredecessors, decideSuccessions } from './replacement.js';
import { decideRestarts } from './restarts.js';
import type { DryRuns, Snapshot } from './snapshot.js';
import {
  compareSteps,
  decideSteps,
  differs,
  outgrownClaimWarnings,
  triggeredSteps,
  type ComparedStep,
  type StepDecision,
} from './steps.js';
import { decideTasks, tasksOf, withDue } from './tasks.js';
import { UnknownsFinder, type Undecided, type Unknowns } from './unknowns.js';
import { passwordsIn } from './values.js';
import { isNewVersion, versionProblems } from './versions.js';

/** What a run is to do. */
export interface Decision {
  /** The decision is final only if these are no more than its goal had. */
  unknowns: Unknowns;
  /** The next record, without the run's own revision. */
  record: ReleaseRecord;
  steps: StepDecision[];
  pruning: PruneCandidate[];
  /** The number of the revision that the run leaves. */
  revision: number;
  makesRevision: boolean;

  /** Whether a destroy ends by deleting the release's namespace. */
  deletesNamespace: boolean;
  /** What is not the release's, and goes with that namespace. */
  strangers: KubeObject[];
  notUndone: string[];
  /** Reasons to refuse the run. */
  problems: Problem[];
  warnings: Problem[];
  /** The writes that the API server has yet to try. The decision is final once there are none. */
  untried: Change[];
}

/**
 * Decides a run, or one step of it as that starts, from its goal and a snapshot of the cluster. `isThorough` asks for a
 * dry run of every write.
 */
export function decide(goal: Goal, snapshot: Snapshot, dryRuns: DryRuns, { isThorough = false } = {}): Decision {
  const { index, options, starting } = goal;
  const { record: before, live, runId } = snapshot;
  const last = snapshot.history.at(-1);

  const restore = decideRestore(goal, entriesOnRecord(before, goal), live);
  const ownership = decideOwnership(goal, snapshot, restore.entries);
  const fixed = decideFixed(goal, snapshot);
  const tasks = decideTasks(goal, snapshot, fixed.unfixedJobs);
  const restarts = decideRestarts(goal, snapshot, withMemberCounts(goal, snapshot, ownership.entries));
  const draft = {
    ...before,
    objects: restarts.entries,
    fixed: fixed.fixed,
    pendingFixed: fixed.pendingFixed,
    jobs: tasks.marks,
    passwords: passwordsIn(before, index, live),
    outputs: index.outputIds.size > 0 ? index.outputs : undefined,
  };
  const compareWith = (record: ReleaseRecord): ComparedStep[] =>
    compareSteps(stepsToDecide(goal), { index, record, runId }, snapshot, dryRuns);
  const compared = compareWith(draft);

  const planned = compared.flatMap((each) => each.changes);
  const created = planned.filter(({ action }) => action === 'create');
  const predecessors = decidePredecessors(goal, live, draft.objects, created, nextRevision(snapshot));
  const pruning = decidePruning(goal, snapshot, predecessors.entries);
  const successions = decideSuccessions(index, pruning.candidates, planned);
  const deleted = successions.candidates.filter(({ keptBecause }) => !keptBecause);

  // Only a run that changes something makes `always` and `onChange` tasks due, so their steps are compared again.
  const changesObjects = compared.some(differs) || successions.candidates.some(leaves) || restore.isRestored;
  const { proceeds, makesRevision } = decideRevision(goal, snapshot, changesObjects);
  const gates = proceeds ? dueGates(goal, compared, deleted) : [];
  const triggered = tasksOf(index, proceeds ? [...triggeredSteps(goal, compared), ...gates] : []).map(({ key }) => key);
  const objects = withCandidates(goal, predecessors.entries, successions.candidates);
  const record = { ...draft, objects, jobs: withDue(draft.jobs, triggered, live) };
  const pruned = new Set(deleted.map(({ entry }) => entry.step));
  const decided = decideSteps(goal, snapshot, triggered.length > 0 ? compareWith(record) : compared, {
    proceeds,
    pruned,
    gates,
  });
  const unknowns =
    starting || goal.endsRelease ? goal.unknowns : new UnknownsFinder(goal, live, decided, proceeds).find();

  const changes = decided.flatMap((each) => each.changes);
  // A destroy is never refused for the sake of its onDestroy steps.
  const checked = goal.endsRelease ? [] : decided.flatMap((each) => (each.runs ? each.changes : []));
  const refined = new Map(
    checked.map((each) => {
      const tried = refine(each, dryRuns.get(each.key), goal, before);
      const { change, problems } = refineMembers(tried.change, { goal, snapshot, entries: objects, dryRuns });
      return [each, { ...tried, change, problems: [...tried.problems, ...problems] }];
    }),
  );
  const refusals = (goal.endsRelease ? [] : changes)
    .filter(({ action }) => action === 'refuse')
    .map((change) => index.problemWith(change, change.note ?? ''));
  const namespace =
    options.deleteNamespace && snapshot.version ? strangersIn(goal, snapshot, pruning.candidates) : undefined;
  const findings: Partial<Pick<Decision, 'problems' | 'warnings'>>[] = [
    ...[...goal.failures].map(([step, { problems }]) =>
      findingsOf(problems, unknowns.postponed.has(step) && unknowns.steps.get(step)),
    ),
    goal,
    restore,
    ownership,
    fixed,
    predecessors,
    pruning,
    tasks,
    restarts,
    { problems: [...versionProblems(goal, snapshot), ...memberStepProblems(goal, snapshot, changes, objects)] },
    { problems: [...helperProblems(goal, snapshot), ...refusals, ...pruningProblems(goal, snapshot, deleted)] },
    successions,
    scaleDownFindings(goal, snapshot, checked),
    {
      problems: podDataProblems(
        goal,
        unknowns,
        [...refined.values()].map(({ change }) => change),
        dryRuns,
      ),
    },
    ...refined.values(),
    { warnings: [...unorderedConfigWarnings(index, changes), ...outgrownClaimWarnings(index, changes)] },
    { warnings: [...definitionWarnings(index, changes), ...restoredSecretWarnings(goal, checked)] },

    namespace ?? {},
  ];
  const keepsOnlyRecord = successions.candidates.some(({ keptBecause }) => keptBecause?.kind === 'holds-the-record');
  return {
    unknowns,
    record,
    steps: decided.map((each) => ({ ...each, changes: each.changes.map((it) => refined.get(it)?.change ?? it) })),
    pruning: successions.candidates,
    revision: (last?.number ?? 0) + (makesRevision ? 1 : 0),
    makesRevision,
    deletesNamespace: Boolean(namespace ?? (goal.endsRelease && keepsOnlyRecord)),
    strangers: namespace?.strangers ?? [],
    notUndone: goal.onlyRestarts ? [] : tasks.notUndone,
    problems: findings.flatMap(({ problems = [] }) => problems),
    warnings: distinct(findings.flatMap(({ warnings = [] }) => warnings)),
    untried: [...changes.filter((each) => each.mayHaveDrifted), ...writesToTry(checked, index, isThorough)].filter(
      ({ key }) => !dryRuns.has(key) && !snapshot.unreadable.has(key),
    ),
  };
}

/** `proceeds` is false for a run that changes nothing, in which no hook or check runs. It may still make a revision. */
function decideRevision(
  goal: Goal,
  { record: { salt }, history }: Snapshot,
  changesObjects: boolean,
): { proceeds: boolean; makesRevision: boolean } {
  const { index, options, unknowns, starting, endsRelease } = goal;
  if (starting || endsRelease) return { proceeds: true, makesRevision: !endsRelease };
  const last = history.at(-1);
  const { plan } = index.stored;
  const isRepeat = isRepeatOf(last, salt, plan);
  const proceeds =
    changesObjects ||
    last?.outcome !== 'succeeded' ||
    Boolean(options.rerun?.length) ||
    [...unknowns.steps.keys()].some((name) => !isGate(index.step(name))) ||
    // A new chart or new values are an upgrade even if only the hooks show it.
    (last.charts !== undefined && last.charts !== chartsDigestOf(salt, plan)) ||
    (!isRepeat && plan.spec.steps.some(({ checks }) => checks));
  return { proceeds, makesRevision: proceeds || !isRepeat || isNewVersion(goal, last) };
}

/** A chart that refused refuses the run, unless it was given a value, or found an object, that an earlier step will change. */
function findingsOf(
  problems: Problem[],
  postponedFor: Undecided | false | undefined,
): Partial<Pick<Decision, 'problems' | 'warnings'>> {
  if (!postponedFor) return { problems };
  const why = 'it is rendered when its step starts, since what it looks up may not be there yet';
  return postponedFor === 'lookup'
    ? { warnings: problems.map((each) => ({ ...each, message: `${why}: ${each.message}` })) }
    : {};
}

/** Whether a run has nothing to write, delete or wait for, and so needs no lock. */
export function isIdle({ endsRelease, options }: Goal, { record, history }: Snapshot, decision: Decision): boolean {
  const prunes = decision.pruning.some((each) => leaves(each) || options.keepObjects);
  const keepsOthers = (options.keepRevisions ?? record.keepRevisions) !== record.keepRevisions;
  if (prunes || keepsOthers || record.helpers.length > 0) return false;
  if (endsRelease) return history.length === 0 && !decision.deletesNamespace;
  return !decision.makesRevision && !decision.steps.some(({ runs }) => runs);
}

/** Of the entries that are not in the Plan, only the candidates stay on record. */
function withCandidates(goal: Goal, entries: Entries, candidates: PruneCandidate[]): Entries {
  const unplanned = new Set(entriesToPrune(goal, entries).map(([key]) => key));
  const planned = Object.entries(entries).filter(([key]) => !unplanned.has(key));
  return Object.fromEntries([...planned, ...candidates.map(({ key, entry }) => [key, entry] as const)]);
}

import { chartsIn } from '../../plan/charts.js';
import type { KubeObject } from '../../protocol/objects.js';
import { distinct, type Problem } from '../../protocol/problems.js';
import type { ReleaseRecord } from '../../release/record.js';
import { scaleDownFindings } from './cascades.js';
import type { Change } from './compare.js';
import { digestsOf, isRepeatOf } from './digests.js';
import { refine, writesToTry } from './dry-runs.js';
import { decideFixed } from './fixed.js';
import { dueGates } from './gates.js';
import type { Goal } from './goal.js';
import { helperProblems, pruningProblems } from './guards.js';
import { decideJobs, jobsOf, withDue } from './tasks.js';
import { settledOutputs } from './outputs.js';
import { decideOwnership, entriesNotIn, entriesOnRecord, nextRevision, type Entries } from './ownership.js';
import { decidePruning, HOLDS_THE_RECORD, leaves, strangersIn, type PruneCandidate } from './pruning.js';
import { renderWarnings, withRenders } from './rendering.js';
import { decidePredecessors, decideSuccessions } from './replacement.js';
import { decideRestore } from './ownership.js';
import type { DryRuns, Snapshot } from './snapshot.js';
import * as steps from './steps.js';
import { passwordsIn } from './values.js';

/** What a run is to do. */
export interface Decision {
  /** The keys of the objects that use an output which is known only after the deploy. */
  unknown: ReadonlySet<string>;
  /** The next record, without the run's own revision. */
  record: ReleaseRecord;
  steps: steps.StepDecision[];
  pruning: PruneCandidate[];
  /** The number of the revision that the run leaves. */
  revision: number;
  makesRevision: boolean;
  /** A digest of what lasts in the Plan. Deploys that agree on it are repeats. */
  specDigest: string;
  chartsDigest: string;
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

/** Decides a run from its goal and a snapshot of the cluster. `isThorough` asks for a dry run of every write. */
export function decide(goal: Goal, snapshot: Snapshot, dryRuns: DryRuns, { isThorough = false } = {}): Decision {
  // An output that may change makes its users change, and then perhaps their outputs.
  for (let { outputs } = snapshot; ;) {
    const index = goal.index.withOutputs(outputs);
    const decision = decideWithOutputs({ ...goal, index }, snapshot, dryRuns, isThorough);
    outputs = settledOutputs(index, decision.steps);
    if (Object.keys(outputs).length === Object.keys(index.outputs).length) return decision;
  }
}

function decideWithOutputs(goal: Goal, snapshot: Snapshot, dryRuns: DryRuns, isThorough: boolean): Decision {
  const { index, options } = goal;
  const { record: before, live, runId } = snapshot;
  const last = snapshot.history.at(-1);

  const restore = decideRestore(goal, entriesOnRecord(before, index), live);
  const ownership = decideOwnership(goal, snapshot, restore.entries);
  const fixed = decideFixed(goal, snapshot);
  const jobs = decideJobs(goal, snapshot, fixed.unfixedJobs);
  const draft = {
    ...before,
    objects: ownership.entries,
    fixed: fixed.fixed,
    pendingFixed: fixed.pendingFixed,
    jobs: jobs.marks,
    passwords: passwordsIn(before, index, live),
    outputs: index.outputIds.size > 0 ? index.outputs : undefined,
  };
  const compared = steps.compareSteps({ index, record: draft, runId }, snapshot, dryRuns);

  const planned = compared.flatMap((each) => each.changes);
  const created = planned.filter(({ action }) => action === 'create');
  const predecessors = decidePredecessors(goal, live, draft.objects, created, nextRevision(snapshot));
  const pruning = decidePruning(goal, snapshot, predecessors.entries);
  const successions = decideSuccessions(index, pruning.candidates, planned);
  const deleted = successions.candidates.filter(({ keptBecause }) => !keptBecause);

  const { essence: specDigest, charts: chartsDigest } = digestsOf(before.salt, index.stored.plan);
  // A new chart or new values are an upgrade even if only the hooks show it.
  const upgradesChart =
    chartsDigest !== (last?.charts ?? chartsDigest) ||
    (goal.isNewInput && chartsIn(index.plan).some(({ source }) => source?.isRequired));
  // Only a run that changes something makes `always` and `onChange` Jobs due, so their steps are compared again.
  const differs = compared.some(steps.differs) || successions.candidates.some(leaves) || Boolean(options.rerun?.length);
  const isRepeat = isRepeatOf(last, before.salt, index.stored.plan);
  const isUnchecked = !isRepeat && index.plan.spec.steps.some(({ checks }) => checks);
  const proceeds =
    differs ||
    upgradesChart ||
    isUnchecked ||
    restore.isRestored ||
    last?.outcome !== 'succeeded' ||
    Boolean(goal.endsRelease);
  const gates = proceeds ? dueGates(goal, compared, deleted) : [];
  const triggered = jobsOf(index, proceeds ? [...steps.triggeredSteps(goal, compared), ...gates] : []).map(
    ({ key }) => key,
  );
  const objects = withCandidates(goal, predecessors.entries, successions.candidates);
  const record = { ...draft, objects, jobs: withDue(draft.jobs, triggered, live) };
  const due = triggered.length > 0 ? steps.compareSteps({ index, record, runId }, snapshot, dryRuns) : compared;
  const pruned = new Set(deleted.map(({ entry }) => entry.step));
  const provisional = steps.decideSteps(goal, snapshot, due, { proceeds, pruned, gates });
  const decided = proceeds && goal.isNewInput ? withRenders(index, provisional) : provisional;

  const changes = decided.flatMap((each) => each.changes);
  // A destroy is never refused for the sake of its onDestroy steps.
  const checked = goal.endsRelease ? [] : decided.flatMap((each) => (each.runs ? each.changes : []));
  const refined = new Map(checked.map((each) => [each, refine(each, dryRuns.get(each.key), goal, before)]));
  const refusals = (goal.endsRelease ? [] : changes)
    .filter(({ action }) => action === 'refuse')
    .map((change) => index.problemWith(change, change.note ?? ''));
  const namespace =
    options.deleteNamespace && snapshot.version ? strangersIn(goal, snapshot, pruning.candidates) : undefined;
  const findings: Partial<Pick<Decision, 'problems' | 'warnings'>>[] = [
    goal,
    restore,
    ownership,
    fixed,
    predecessors,
    pruning,
    jobs,
    { problems: [...helperProblems(goal, snapshot), ...refusals, ...pruningProblems(goal, snapshot, deleted)] },
    successions,
    scaleDownFindings(goal, snapshot, checked),
    ...refined.values(),
    { warnings: [...steps.unorderedConfigWarnings(index, changes), ...steps.outgrownClaimWarnings(index, changes)] },
    { warnings: renderWarnings(decided) },
    namespace ?? {},
  ];

  const makesRevision = !goal.endsRelease && (proceeds || !isRepeat);
  const keepsOnlyRecord = successions.candidates.some(({ keptBecause }) => keptBecause === HOLDS_THE_RECORD);
  return {
    unknown: index.unknown,
    record,
    steps: decided.map((each) => ({ ...each, changes: each.changes.map((it) => refined.get(it)?.change ?? it) })),
    pruning: successions.candidates,
    revision: (last?.number ?? 0) + (makesRevision ? 1 : 0),
    makesRevision,
    specDigest,
    chartsDigest,
    deletesNamespace: Boolean(namespace ?? (goal.endsRelease && keepsOnlyRecord)),
    strangers: namespace?.strangers ?? [],
    notUndone: jobs.notUndone,
    problems: findings.flatMap(({ problems = [] }) => problems),
    warnings: distinct(findings.flatMap(({ warnings = [] }) => warnings)),
    untried: [...changes.filter((each) => each.mayHaveDrifted), ...writesToTry(checked, index, isThorough)].filter(
      ({ key }) => !dryRuns.has(key) && !snapshot.unreadable.has(key),
    ),
  };
}

/** Whether a run has nothing to write, delete or wait for, and so needs no lock. */
export function isIdle({ endsRelease, options }: Goal, { record, history }: Snapshot, decision: Decision): boolean {
  const prunes = decision.pruning.some((each) => leaves(each) || options.keepObjects);
  if (prunes || record.helpers.length > 0) return false;
  if (endsRelease) return history.length === 0 && !decision.deletesNamespace;
  return !decision.makesRevision && !decision.steps.some(({ runs }) => runs);
}

/** Of the entries that are not in the Plan, only the candidates stay on record. */
function withCandidates({ index }: Goal, entries: Entries, candidates: PruneCandidate[]): Entries {
  const unplanned = new Set(entriesNotIn(index, entries).map(([key]) => key));
  const planned = Object.entries(entries).filter(([key]) => !unplanned.has(key));
  return Object.fromEntries([...planned, ...candidates.map(({ key, entry }) => [key, entry] as const)]);
}

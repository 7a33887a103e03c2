import { isSecret } from '../../plan/late-values.js';
import { isNamedIn } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { runsOnce } from '../../readiness/custom.js';
import { digestOn, foreignMarksOn, markedBy } from '../../release/marks.js';
import type { JobMark, ReleaseRecord } from '../../release/record.js';
import { dataKindOf, isJob } from '../model/kinds.js';
import { isGate, isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { hasRun, isTask, outcomeOf, taskDigest } from '../model/tasks.js';
import { stepsToDecide, type Goal } from './goal.js';
import type { Live, Snapshot } from './snapshot.js';

export type JobMarks = ReleaseRecord['jobs'];

const EARLIER_RUNS_KEPT = 10;

export function tasksOf(index: PlanIndex, steps: Iterable<Step>): PlanItem[] {
  return [...steps].flatMap((step) => index.itemsOf(step).filter(isTask));
}

/** Says which tasks count as having run. `unfixed` are the keys of those that a fixed value depended on. */
export function decideTasks(
  goal: Goal,
  snapshot: Snapshot,
  unfixed: string[],
): { marks: JobMarks; notUndone: string[]; problems: Problem[] } {
  const { index, options } = goal;
  const jobs = tasksOf(index, stepsToDecide(goal)).filter(({ key }) => !index.standIns.has(key));
  const marks = { ...snapshot.record.jobs };
  for (const job of jobs) marks[job.key] = markFor(job, snapshot);
  const notUndone = goal.restoresRevision && !goal.starting ? jobsNotUndone(index, marks, snapshot) : [];
  if (goal.restoresRevision) Object.assign(marks, restoredMarks(goal, jobs, marks, snapshot));

  const { rerun = [] } = options;
  // A Job that is still running is what an interrupted rerun has left, and is waited for.
  const asked = jobs.filter(({ step, key }) => isNamedIn(rerun, step) && !isRunning(snapshot.live.get(key)));
  const problems = rerun
    .filter((name) => !index.steps.has(name) && !goal.starting)
    .map((name) => ({
      message: `cannot rerun "${name}": no step has that name${suggestion(name, index.steps.keys())}`,
    }));
  const keys = [...unfixed, ...asked.map(({ key }) => key)];
  for (const key of keys) if (marks[key]?.done.length) marks[key] = { ...marks[key], beforeRerun: marks[key].done };
  return { marks: withDue(marks, keys, snapshot.live), notUndone, problems };
}

/** Makes Jobs run again. This is on record before anything is written, so a run that fails leaves them due. */
export function withDue(marks: JobMarks, keys: string[], live: Live): JobMarks {
  const due = keys
    .filter((key) => marks[key])
    .map((key): [string, JobMark] => [key, { ...marks[key], done: [], stale: live.get(key)?.metadata.uid }]);
  return { ...marks, ...Object.fromEntries(due) };
}

/** Records that these live Jobs have run. */
export function withCompletions(
  record: ReleaseRecord,
  jobs: KubeObject[],
  messages?: ReadonlyMap<string, string | undefined>,
): ReleaseRecord {
  const completed = jobs.flatMap((job): [string, JobMark][] => {
    const [mark, digest] = [record.jobs[keyOf(job)], digestOn(job)];
    if (!mark || !digest || mark.stale === job.metadata.uid || hasRun(mark, digest)) return [];
    const earlier = [...(mark.earlier ?? []), ...mark.done].slice(-EARLIER_RUNS_KEPT);
    return [
      [
        keyOf(job),
        {
          ...mark,
          done: [digest],
          earlier,
          stale: undefined,
          beforeRerun: undefined,
          message: messages?.get(keyOf(job)),
        },
      ],
    ];
  });
  return { ...record, jobs: { ...record.jobs, ...Object.fromEntries(completed) } };
}

/** The Jobs among `objects` that completed while nobody was waiting. They must be recorded before they are deleted. */
export function unrecordedCompletions(marks: JobMarks, objects: KubeObject[]): KubeObject[] {
  return objects.filter(
    (each) =>
      keyOf(each) in marks && outcomeOf(each) === 'complete' && !hasRun(marks[keyOf(each)], digestOn(each) ?? ''),
  );
}

function isRunning(job: KubeObject | undefined): boolean {
  return job !== undefined && outcomeOf(job) === undefined;
}

/** A deploy that was to run a Job again, and ended before it did, leaves it as having run. */
function withoutUnstartedRerun(mark: JobMark | undefined, job: KubeObject | undefined): JobMark | undefined {
  const isUnstarted = mark?.beforeRerun && mark.done.length === 0 && mark.stale === job?.metadata.uid;
  return isUnstarted ? { ...mark, done: mark.beforeRerun ?? [], stale: undefined } : mark;
}

function markFor({ key, step, object }: PlanItem, { record, live, donors, runId }: Snapshot): JobMark {
  const job = live.get(key);
  const isOwn = record.openedBy === runId && runId !== undefined;
  const {
    done: recorded = [],
    earlier,
    stale,
    message,
    beforeRerun,
  } = (isOwn ? record.jobs[key] : withoutUnstartedRerun(record.jobs[key], job)) ?? {};
  const hasFailed = job && outcomeOf(job) === 'failed';
  // A Job that nobody waited for was counted as run when it was created.
  const done = hasFailed && step.wait === false ? recorded.filter((digest) => digest !== digestOn(job)) : recorded;
  // A Job that moves here from another release has run already, even if it is no longer there to be seen.
  const ranElsewhere = done.length === 0 && donors.some((donor) => hasRun(donor.jobs[key], taskDigest(donor, object)));
  return {
    done: ranElsewhere || (isResumed(step) && done.length > 0) ? [taskDigest(record, object)] : done,
    earlier,
    message,
    ...(isOwn && { beforeRerun }),
    ...(step.run === 'once' && { once: true }),
    ...(isGate(step) && { isGate: true }),
    ...(job && (hasFailed || stale === job.metadata.uid) && { stale: job.metadata.uid }),
  };
}

/** A rollback counts the Jobs of its revision as having run, unless they never did: what needs them could not work. */
function restoredMarks({ origin }: Goal, jobs: PlanItem[], marks: JobMarks, { record }: Snapshot): JobMarks {
  const restored = jobs.flatMap(({ key, step, object }): [string, JobMark][] => {
    const [mark, digest] = [marks[key], taskDigest(record, object)];
    const hasEverRun = origin?.outcome === 'succeeded' || mark?.earlier?.includes(digest);
    if (!mark || mark.once || step.run === 'onChange' || !hasEverRun || hasRun(mark, digest)) return [];
    return [[key, { ...mark, done: [...mark.done, digest] }]];
  });
  return Object.fromEntries(restored);
}

/** The Jobs of later revisions, whose effects a rollback leaves in place. */
function jobsNotUndone(index: PlanIndex, marks: JobMarks, { record, live }: Snapshot): string[] {
  return Object.entries(marks).flatMap(([key, mark]) => {
    const [, namespace, name = ''] = key.split('/');
    const [item, job] = [index.items.get(key), live.get(key)];
    const digest = item && taskDigest(record, item.object);
    const ranSince = digest
      ? mark.done.some((each) => each !== digest) || (job && digestOn(job) !== digest)
      : mark.done.length > 0 || job;
    const counts =
      key.startsWith('Job.batch/') &&
      !mark.isGate &&
      item?.step.run !== 'onChange' &&
      !(digest && mark.once && hasRun(mark, digest));
    return ranSince && counts ? [labelOf({ apiVersion: 'batch/v1', kind: 'Job', namespace, name })] : [];
  });
}

/** What is applied whenever anything else is, and is never a reason to deploy: `always` Jobs, and hooks. */
export function isHook({ run, hook }: Step, object: KubeObject): boolean {
  return hook !== undefined || (run === 'always' && isJob(object));
}

/** A hook of an install that is being resumed. If it has succeeded it is not redone, even with another spec. */
function isResumed({ hook, run }: Step): boolean {
  return hook !== undefined && run !== 'always';
}

/** A hook that is to be left for inspection unless it succeeds. */
export function outlivesFailure(object: KubeObject): boolean {
  return runsOnce(object) && foreignMarksOn(object).hook?.isDeletedIfFailed === false;
}

/** What another tool left of a hook that we run as a helper. That tool too would delete it before the next run. */
export function isLeftoverHook(step: Step, live: KubeObject): boolean {
  const isDisposable = (!isSecret(live) || step.hook === 'test') && !dataKindOf(live);
  return (
    step.hook !== undefined &&
    isHelper(step) &&
    foreignMarksOn(live).hook !== undefined &&
    !markedBy(live) &&
    isDisposable
  );
}

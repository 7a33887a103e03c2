import type { Step } from '../../plan/schema.js';
import { labelOf } from '../../protocol/objects.js';
import type { JobMark } from '../../release/record.js';
import { Records } from '../../release/records.js';
import { digestOn } from '../compare/comparer.js';
import { hasRun, jobDigest, outcomeOf } from '../compare/jobs.js';
import type { Scene } from '../compare/scene.js';
import { isJob } from '../kinds.js';
import type { Live } from '../live.js';
import type { Item } from '../plan-index.js';

export function jobsOf({ index }: Scene, step: Step): Item[] {
  return index.itemsOf(step).filter(({ object }) => isJob(object));
}

/** Gives each Job of the Plan a mark, and has the failed ones replaced. */
export function markJobs(scene: Scene, live: Live): void {
  for (const step of scene.index.steps.values()) {
    for (const { key } of jobsOf(scene, step)) {
      const { done = [], earlier, stale } = scene.record.jobs[key] ?? {};
      const job = live.get(key);
      const hasFailed = job && outcomeOf(job) === 'failed';
      const isStale = job && (hasFailed || stale === job.metadata.uid);
      scene.record.jobs[key] = {
        // One that nobody waited for was counted as run when it was created.
        done: hasFailed && step.wait === false ? done.filter((digest) => digest !== digestOn(job)) : done,
        earlier,
        ...(step.run === 'once' && { once: true }),
        ...(isStale && { stale: job.metadata.uid }),
      };
    }
  }
}

/** A Job that moves here from another release has run already, even if it is no longer there to be seen. */
export async function inheritMarks(scene: Scene, releases: string[] = []): Promise<void> {
  const { record, index, session } = scene;
  for (const label of releases) {
    const [name = '', namespace = session.release.namespace] = label.split('/').reverse();
    const { record: theirs } = await new Records(session.kube, { name, namespace }).read();
    for (const { key, object } of index.items.values()) {
      const mark = record.jobs[key];
      if (mark?.done.length === 0 && hasRun(theirs.jobs[key], jobDigest(theirs, object)))
        mark.done = [jobDigest(record, object)];
    }
  }
}

/** Has a Job run again. It is on record before anything is written, so a run that fails leaves it due. */
export function rearm(mark: JobMark | undefined, job: { metadata: { uid?: string } } | undefined): void {
  if (mark) Object.assign(mark, { done: [], stale: job?.metadata.uid });
}

/** Counts the Jobs of an earlier revision as having run, and returns those whose effects remain from later ones. */
export function passOverJobs(scene: Scene, live: Live, hadSucceeded: boolean): string[] {
  const { record, index } = scene;
  const notUndone = Object.entries(record.jobs).flatMap(([key, mark]) => {
    const [, namespace, name = ''] = key.split('/');
    const [item, job] = [index.items.get(key), live.get(key)];
    const digest = item && jobDigest(record, item.object);
    const ranSince = digest
      ? mark.done.some((each) => each !== digest) || (job && digestOn(job) !== digest)
      : mark.done.length > 0 || job;
    const counts = item?.step.run !== 'onChange' && !(digest && mark.once && hasRun(mark, digest));
    return ranSince && counts ? [labelOf({ apiVersion: 'batch/v1', kind: 'Job', namespace, name })] : [];
  });
  for (const step of index.steps.values()) {
    if (step.run === 'onChange') continue;
    for (const { key, object } of jobsOf(scene, step)) {
      const [mark, digest] = [record.jobs[key], jobDigest(record, object)];
      // What needs a Job that has never run could not work.
      const hasEverRun = hadSucceeded || mark?.earlier?.includes(digest);
      if (mark && !mark.once && hasEverRun && !hasRun(mark, digest)) mark.done.push(digest);
    }
  }
  return notUndone;
}

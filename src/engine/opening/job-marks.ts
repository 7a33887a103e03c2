import type { Step } from '../../plan/schema.js';
import { labelOf } from '../../protocol/objects.js';
import type { JobMark } from '../../release/record.js';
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
      const { done = [], stale } = scene.record.jobs[key] ?? {};
      const job = live.get(key);
      const isStale = job && (outcomeOf(job) === 'failed' || stale === job.metadata.uid);
      scene.record.jobs[key] = {
        done,
        ...(step.run === 'once' && { once: true }),
        ...(isStale && { stale: job.metadata.uid }),
      };
    }
  }
}

/** Has a Job run again. It is on record before anything is written, so a run that fails leaves it due. */
export function rearm(mark: JobMark | undefined, job: { metadata: { uid?: string } } | undefined): void {
  if (mark) Object.assign(mark, { done: [], stale: job?.metadata.uid });
}

/** Counts the Jobs of an earlier revision as having run, and returns those whose effects remain from later ones. */
export function passOverJobs(scene: Scene, live: Live): string[] {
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
      // A run-once Job that has never run is not passed over: what needs it could not work.
      if (mark && !mark.once && !hasRun(mark, digest)) mark.done.push(digest);
    }
  }
  return notUndone;
}

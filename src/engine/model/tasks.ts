import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { runsOnce } from '../../readiness/custom.js';
import { readinessOf } from '../../readiness/kinds.js';
import { digestOf, type JobMark, type ReleaseRecord } from '../../release/record.js';
import { isJob } from './kinds.js';
import type { PlanItem } from './plan-index.js';

type Job = KubeObject<{ ttlSecondsAfterFinished?: number }, { conditions?: { type: string; status: string }[] }>;

/** A task runs to completion, and is made anew to run again: any Job, and a hook of a kind that runs once. */
export function isTask({ step, object }: Pick<PlanItem, 'step' | 'object'>): boolean {
  return isJob(object) || (step.hook !== undefined && runsOnce(object));
}

/** Tasks that agree on this count as the same run. */
export function taskDigest({ salt }: Pick<ReleaseRecord, 'salt'>, task: KubeObject): string {
  return digestOf(salt, isJob(task) ? (withoutTtl(task).spec ?? {}) : [task, undefined]);
}

/** Until its completion is on record, a Job must stay: its absence would be taken for "not yet run". */
export function withoutTtl(job: KubeObject): KubeObject {
  if (!isMapping(job.spec)) return job;
  const { ttlSecondsAfterFinished, ...spec } = job.spec;
  return { ...job, spec };
}

export function ttlOf(job: KubeObject): number | undefined {
  return (job as Job).spec?.ttlSecondsAfterFinished ?? undefined;
}

export function hasRun(mark: JobMark | undefined, digest: string): boolean {
  return mark !== undefined && (mark.once ? mark.done.length > 0 : mark.done.includes(digest));
}

export function outcomeOf(job: KubeObject): 'complete' | 'failed' | undefined {
  if (!isJob(job))
    return ({ ready: 'complete', failed: 'failed', waiting: undefined } as const)[readinessOf(job).state];
  const is = (type: string): boolean =>
    (job as Job).status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
  if (is('Complete')) return 'complete';
  return is('Failed') || is('FailureTarget') ? 'failed' : undefined;
}

import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { digestOf, type JobMark, type ReleaseRecord } from '../../release/record.js';

type Job = KubeObject<{ ttlSecondsAfterFinished?: number }, { conditions?: { type: string; status: string }[] }>;

export function jobDigest({ salt }: Pick<ReleaseRecord, 'salt'>, job: KubeObject): string {
  return digestOf(salt, withoutTtl(job).spec ?? {});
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
  const is = (type: string): boolean =>
    (job as Job).status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
  if (is('Complete')) return 'complete';
  return is('Failed') || is('FailureTarget') ? 'failed' : undefined;
}

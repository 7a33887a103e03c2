import type { Kube } from '../../kube/kube.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { digestOf, type JobMark, type ReleaseRecord } from '../../release/record.js';

type Job = KubeObject<{ ttlSecondsAfterFinished?: number }, { conditions?: { type: string; status: string }[] }>;

export function jobDigest({ salt }: ReleaseRecord, job: KubeObject): string {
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

/** Whether a Job has completed or is at work. One that never got a pod started has done nothing yet. */
export async function hasBegun(kube: Kube, job: KubeObject): Promise<boolean> {
  const outcome = outcomeOf(job);
  if (outcome) return outcome === 'complete';
  const { namespace, uid } = job.metadata;
  const selection = { apiVersion: 'v1', kind: 'Pod', namespace, labelSelector: `controller-uid=${uid}` };
  const pods = await kube.list<KubeObject<unknown, { phase?: string }>>(selection);
  return pods.some(({ status }) => status?.phase === 'Running' || status?.phase === 'Succeeded');
}

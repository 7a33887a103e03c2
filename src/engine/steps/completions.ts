import { ignoring } from '../../kube/errors.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { ReleaseRecord } from '../../release/record.js';
import { mapConcurrently } from '../batches.js';
import { digestOn } from '../compare/comparer.js';
import { hasRun, outcomeOf, ttlOf } from '../compare/jobs.js';
import { isJob } from '../kinds.js';
import type { Run } from '../run.js';

/** Puts Jobs on record as having run, unless `recorded` shows that they are, and then lets their TTL begin. */
export async function recordCompletions(run: Run, jobs: KubeObject[], recorded?: ReleaseRecord): Promise<void> {
  if (jobs.length === 0) return;
  if (!recorded) await run.update((record) => noteCompletions(record, jobs));
  await mapConcurrently(jobs, async (job) => {
    const planned = run.index.items.get(keyOf(job))?.object;
    const ttlSecondsAfterFinished = planned && ttlOf(planned);
    if (ttlSecondsAfterFinished === undefined || ttlOf(job) !== undefined) return;
    const patch = { metadata: { uid: job.metadata.uid }, spec: { ttlSecondsAfterFinished } };
    await run.session.kube.patch(refOf(job), 'merge', patch).catch(ignoring(404, 409, 422));
  });
}

export function noteCompletions(record: ReleaseRecord, jobs: KubeObject[]): void {
  for (const job of jobs) {
    const [mark, digest] = [record.jobs[keyOf(job)], digestOn(job)];
    if (mark && digest && mark.stale !== job.metadata.uid && !hasRun(mark, digest))
      Object.assign(mark, {
        done: [digest],
        earlier: [...(mark.earlier ?? []), ...mark.done].slice(-10),
        stale: undefined,
      });
  }
}

/** Jobs that completed while nobody was waiting. They must be noted before they are deleted. */
export function unnoted(record: ReleaseRecord, objects: KubeObject[]): KubeObject[] {
  return objects.filter(
    (each) => isJob(each) && outcomeOf(each) === 'complete' && !hasRun(record.jobs[keyOf(each)], digestOn(each) ?? ''),
  );
}

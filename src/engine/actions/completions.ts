import { ignoring } from '../../kube/errors.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { mapConcurrently } from '../concurrency.js';
import { withCompletions } from '../decide/jobs.js';
import { ttlOf } from '../model/jobs.js';
import type { Attempt } from './attempt.js';

export async function recordCompletions(attempt: Attempt, jobs: KubeObject[]): Promise<void> {
  if (jobs.length === 0) return;
  await attempt.updateRecord((record) => withCompletions(record, jobs));
  await startTtl(attempt, jobs);
}

/** Gives Jobs the TTL that was withheld until their completion was on record. */
export async function startTtl({ index, access }: Attempt, jobs: KubeObject[]): Promise<void> {
  await mapConcurrently(jobs, async (job) => {
    const planned = index.items.get(keyOf(job))?.object;
    const ttlSecondsAfterFinished = planned && ttlOf(planned);
    if (ttlSecondsAfterFinished === undefined || ttlOf(job) !== undefined) return;
    const patch = { metadata: { uid: job.metadata.uid }, spec: { ttlSecondsAfterFinished } };
    await access.kube.patch(refOf(job), 'merge', patch).catch(ignoring(404, 409, 422));
  });
}

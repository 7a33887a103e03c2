import { ApiError } from '../../kube/errors.js';
import { isDeletedWhen } from '../../plan/hooks.js';
import { keyOf, refOf } from '../../protocol/objects.js';
import type { ReleaseRecord } from '../../release/record.js';
import { mapConcurrently } from '../concurrency.js';
import { reasonsToKeep } from '../decide/deletion.js';
import { hasSucceeded } from '../decide/hooks.js';
import { isOurs } from '../decide/ownership.js';
import { readLive } from '../observe/live.js';
import type { ReleaseAccess } from '../release-access.js';

/** After a failure, deletes the lasting Jobs whose delete policy asks for that. Nothing depends on this succeeding. */
export async function deleteFailedHooks(
  { kube, release }: ReleaseAccess,
  { objects, jobs }: ReleaseRecord,
): Promise<void> {
  const unfinished = Object.entries(jobs).flatMap(([key, { done }]) => (done.length === 0 && objects[key]) || []);
  try {
    const failed = [...(await readLive(kube, unfinished)).values()].filter(
      (job) => isOurs(job, objects[keyOf(job)], release) && isDeletedWhen(job, 'failed') && !hasSucceeded(job),
    );
    const kept = reasonsToKeep(failed, { release, neighbours: new Map() });
    await mapConcurrently(
      failed.filter((job) => !kept.has(job)),
      (job) => kube.delete(refOf(job), { uid: job.metadata.uid }),
    );
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
  }
}

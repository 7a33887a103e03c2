import { mapConcurrently } from '../../collections.js';
import { ApiError, hasCode, ignoring } from '../../kube/errors.js';
import { keyOf, labelOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { foreignMarksOn } from '../../release/marks.js';
import type { ReleaseRecord } from '../../release/record.js';
import { describeKeeping, holdsData, reasonsToKeep } from '../decide/deletion.js';
import { helpersOf, isOurs } from '../decide/ownership.js';
import { outlivesFailure, unrecordedCompletions, withCompletions } from '../decide/tasks.js';
import { outcomeOf } from '../model/tasks.js';
import { readLive } from '../observe/live.js';
import { readDependants, readNeighbours } from '../observe/neighbours.js';
import type { ReleaseAccess } from '../release-access.js';

export interface HelperCleanup {
  deleted: string[];
  /** The helpers that could not be read or deleted. They stay on record, for the next run to delete. */
  left: ObjectRef[];
  warnings: Problem[];
}

/** Deletes a run's helpers. One that cannot go holds up no other, and is named. */
export async function deleteHelpers(
  access: ReleaseAccess,
  runId: string,
  record: ReleaseRecord,
): Promise<HelperCleanup> {
  const { kube, lock, records, release } = access;
  const cleanup: HelperCleanup = { deleted: [], left: [], warnings: [] };
  if (record.helpers.length === 0) return cleanup;
  const leave = (refs: ObjectRef[], error: unknown): void => {
    if (!isLasting(error)) throw error;
    cleanup.left.push(...refs);
    cleanup.warnings.push(
      ...refs.map((ref) => ({ message: `helper ${labelOf(ref)} was not deleted: ${error.message}` })),
    );
  };
  const live = await readLive(kube, record.helpers, { anyVersion: true, onUnreadable: leave });
  const holdsLock = (await lock.heldBy(runId)) !== undefined;
  const helpers = helpersOf([...live.values()], { release, runId, holdsLock }).filter(
    (each) => !outlivesFailure(each) || outcomeOf(each) === 'complete',
  );

  const completed = holdsLock ? unrecordedCompletions(record.jobs, helpers) : [];

  // If this write is refused, a Job may run again. That is better than a helper that stays.
  if (completed.length > 0) {
    await records
      .update(
        (current) => withCompletions(current, completed),
        () => lock.confirm(runId),
      )
      .catch((error: unknown) => {
        if (!isLasting(error)) throw error;
      });
  }

  const withData = helpers.filter(holdsData);
  const neighbours = await readNeighbours(kube, withData);
  const kept = reasonsToKeep(withData, {
    release,
    neighbours,
    dependants: await readDependants(kube, withData),
    changing: new Set(helpers.filter((each) => !holdsData(each)).map(keyOf)),
  });
  for (const [helper, reason] of kept)
    cleanup.warnings.push({ message: `helper ${labelOf(helper)} is kept: ${describeKeeping(reason)}` });
  const remove = async (helper: KubeObject): Promise<void> => {
    await kube.delete(refOf(helper), { uid: helper.metadata.uid }).catch(ignoring(409));
    cleanup.deleted.push(labelOf(helper));
  };
  await mapConcurrently(
    helpers.filter((each) => !kept.has(each)),
    (each) => remove(each).catch((error: unknown) => leave([refOf(each)], error)),
  );
  return cleanup;
}

/** A refusal, or a webhook that is down. Other errors pass, and the cleanup is tried again. */
function isLasting(error: unknown): error is ApiError {
  return error instanceof ApiError && (!error.isTransient || (hasCode(error, 500) && /webhook/.test(error.message)));
}

/** After a failure, deletes the lasting Jobs whose delete policy asks for that. Nothing depends on this succeeding. */
export async function deleteFailedHooks(
  { kube, release }: ReleaseAccess,
  { objects, jobs }: ReleaseRecord,
): Promise<void> {
  const unfinished = Object.entries(jobs).flatMap(([key, { done }]) => (done.length === 0 && objects[key]) || []);
  try {
    const failed = [...(await readLive(kube, unfinished)).values()].filter(
      (job) =>
        isOurs(job, objects[keyOf(job)], release) &&
        foreignMarksOn(job).hook?.isDeletedIfFailed &&
        outcomeOf(job) !== 'complete',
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

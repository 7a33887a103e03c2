import { ignoring } from '../../kube/errors.js';
import { refOf } from '../../protocol/objects.js';
import type { ReleaseRecord } from '../../release/record.js';
import { mapConcurrently } from '../concurrency.js';
import { helpersToDelete } from '../decide/deletion.js';
import { unrecordedCompletions, withCompletions } from '../decide/jobs.js';
import { readLive } from '../observe/live.js';
import type { ReleaseAccess } from '../release-access.js';

/** Deletes a run's helpers, and returns how many there were. */
export async function deleteHelpers(access: ReleaseAccess, runId: string, record: ReleaseRecord): Promise<number> {
  if (record.helpers.length === 0) return 0;
  const { kube, lock, records, release } = access;
  const live = await readLive(kube, record.helpers);
  const holdsLock = (await lock.heldBy(runId)) !== undefined;
  const helpers = helpersToDelete([...live.values()], { release, runId, holdsLock });
  const completed = holdsLock ? unrecordedCompletions(record.jobs, helpers) : [];
  if (completed.length > 0)
    await records.update(
      (current) => withCompletions(current, completed),
      () => lock.confirm(runId),
    );
  await mapConcurrently(helpers, (each) => kube.delete(refOf(each), { uid: each.metadata.uid }).catch(ignoring(409)));
  return helpers.length;
}

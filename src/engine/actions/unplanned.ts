import { ignoring } from '../../kube/errors.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, LABELS } from '../../release/marks.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { mapConcurrently } from '../concurrency.js';
import { asksToBeKept } from '../decide/deletion.js';
import { unrecordedCompletions, withCompletions } from '../decide/jobs.js';
import { entriesNotIn, isOurs } from '../decide/ownership.js';
import { groupBy } from '../model/collections.js';
import { readLive } from '../observe/live.js';
import type { Attempt } from './attempt.js';
import { deleteAndWait } from './delete-objects.js';

/** Deletes what has left the Plan, dependants first, and each level only when the one before is really gone. */
export async function deleteUnplanned(
  attempt: Attempt,
  record: ReleaseRecord,
  isChosen: (entry: Entry) => boolean = () => true,
): Promise<void> {
  const chosen = entriesNotIn(attempt.index, record.objects).filter(([, entry]) => !entry.kept && isChosen(entry));
  const levels = [...groupBy(chosen, ([, entry]) => entry.order)].sort(([a], [b]) => b - a);
  for (const [, level] of levels) {
    const objects = (await stillOurs(attempt, level)).filter((object) => !asksToBeKept(object));
    if (objects.length === 0) continue;
    const completed = unrecordedCompletions(record.jobs, objects);
    if (completed.length > 0) await attempt.updateRecord((current) => withCompletions(current, completed));
    await attempt.confirmLock();
    await deleteAndWait(attempt, objects);
  }
}

/** Takes the release's mark off its objects, which then belong to nobody. */
export async function disown(attempt: Attempt, record: ReleaseRecord): Promise<void> {
  const objects = await stillOurs(attempt, entriesNotIn(attempt.index, record.objects));
  await attempt.confirmLock();
  const labels = { [LABELS.release]: null, [LABELS.releaseNamespace]: null };
  const annotations = { [ANNOTATIONS.digest]: null, [ANNOTATIONS.configDigest]: null };
  await mapConcurrently(objects, (object) => {
    const metadata = { uid: object.metadata.uid, labels, annotations };
    return attempt.access.kube.patch(refOf(object), 'merge', { metadata }).catch(ignoring(404, 409));
  });
}

async function stillOurs({ access }: Attempt, entries: [string, Entry][]): Promise<KubeObject[]> {
  const live = await readLive(
    access.kube,
    entries.map(([, entry]) => entry),
  );
  return entries.flatMap(([key, entry]) => {
    const object = live.get(key);
    return object && isOurs(object, entry, access.release) ? [object] : [];
  });
}

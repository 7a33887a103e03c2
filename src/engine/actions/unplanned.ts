import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { holdsData, reasonsToKeep } from '../decide/deletion.js';
import { unrecordedCompletions, withCompletions } from '../decide/jobs.js';
import { entriesNotIn, isOurs } from '../decide/ownership.js';
import { withKept } from '../decide/record.js';
import { groupBy } from '../model/collections.js';
import { readLive } from '../observe/live.js';
import { readDependants, readNeighbours } from '../observe/neighbours.js';
import type { Attempt } from './attempt.js';
import { deleteAndWait } from './delete-objects.js';

/** Deletes what has left the Plan, dependants first, and each level only when the one before is really gone. */
export async function deleteUnplanned(
  attempt: Attempt,
  record: ReleaseRecord,
  isChosen: (entry: Entry) => boolean = () => true,
): Promise<void> {
  if (!Object.values(record.objects).some(isChosen)) return;
  const going = new Map(entriesNotIn(attempt.index, record.objects).filter(([, entry]) => !entry.kept));
  const chosen = [...going].filter(([, entry]) => isChosen(entry));
  for (const [, level] of [...groupBy(chosen, ([, entry]) => entry.order)].sort(([a], [b]) => b - a)) {
    for (const [key] of level) going.delete(key);
    const objects = await stillToGo(attempt, await stillOurs(attempt, level), new Set(going.keys()));
    if (objects.length === 0) continue;
    const completed = unrecordedCompletions(record.jobs, objects);
    if (completed.length > 0) await attempt.updateRecord((current) => withCompletions(current, completed));
    await attempt.confirmLock();
    await deleteAndWait(attempt, objects);
  }
}

/** Asks the deletion policy again, since the cluster may have changed in the hours since the run was decided. */
export async function stillToGo(
  attempt: Attempt,
  objects: KubeObject[],
  changing?: ReadonlySet<string>,
): Promise<KubeObject[]> {
  const { kube, release } = attempt.access;
  const intact = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
  const [neighbours, dependants, { objects: entries }] = await Promise.all([
    readNeighbours(kube, intact.filter(holdsData)),
    readDependants(kube, intact),
    attempt.readRecord({ isFresh: false }),
  ]);
  const kept = reasonsToKeep(intact, { release, neighbours, dependants, entries, changing });
  for (const [object, reason] of kept) attempt.keep(labelOf(object), reason);
  if (kept.size > 0) await attempt.updateRecord((record) => withKept(record, [...kept.keys()].map(keyOf)));
  return objects.filter((object) => !kept.has(object));
}

export async function stillOurs({ access }: Attempt, entries: [string, Entry][]): Promise<KubeObject[]> {
  const live = await readLive(
    access.kube,
    entries.map(([, entry]) => entry),
    { anyVersion: true },
  );
  return entries.flatMap(([key, entry]) => {
    const object = live.get(key);
    return object && isOurs(object, entry, access.release) ? [object] : [];
  });
}

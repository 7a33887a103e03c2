import { groupBy, mapConcurrently } from '../../collections.js';
import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { listSome } from '../../protocol/text.js';
import { hasPods } from '../../readiness/index.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { describeKeeping, holdsData, reasonsToKeep } from '../decide/deletion.js';
import { entriesNotIn } from '../decide/goal.js';
import { isOurs } from '../decide/ownership.js';
import { withKept } from '../decide/record.js';
import { unrecordedCompletions, withCompletions } from '../decide/tasks.js';
import { isNamespace } from '../model/kinds.js';
import { readLive } from '../observe/live.js';
import { readDependants, readNeighbours } from '../observe/neighbours.js';
import type { Attempt } from './attempt.js';

const POLL_MS = { first: 15, longest: 1000 };
const FOREGROUND = 'foregroundDeletion';

/** Deletes exactly these objects, and waits until they and their pods are gone. Finalizers are never stripped. */
export async function deleteAndWait(attempt: Attempt, objects: KubeObject[]): Promise<void> {
  const { access } = attempt;
  await mapConcurrently(objects, async (object) => {
    if (object.metadata.deletionTimestamp) return;
    const propagation =
      object.kind === 'CronJob' || (hasPods(object) && object.kind !== 'Pod') ? 'Foreground' : 'Background';
    await access.kube.delete(refOf(object), { uid: object.metadata.uid, propagation }).catch(ignoring(409));
    attempt.wrote++;
  });
  for (let [remaining, round] = [objects, 0]; ; round++) {
    const live = await readLive(access.kube, remaining.map(refOf));
    remaining = remaining.flatMap((old) =>
      [live.get(keyOf(old)) ?? []].flat().filter(({ metadata }) => metadata.uid === old.metadata.uid),
    );
    const [first] = remaining;
    if (!first) return;
    const pause = Math.min(POLL_MS.longest, POLL_MS.first * 1.3 ** round);
    if (pause > 100 || attempt.patienceMs <= 0) {
      const cause = `is being deleted, and ${await obstacleToDeleting(access.kube, first)}`;
      await attempt.stillWaiting({ object: labelOf(first), cause }, `${first.kind} ${first.metadata.name} ${cause}`);
    }
    await access.sleep(pause);
  }
}

async function obstacleToDeleting(kube: Kube, object: KubeObject): Promise<string> {
  const { finalizers = [], namespace } = object.metadata;
  const foreign = finalizers.filter((finalizer) => finalizer !== FOREGROUND);
  if (foreign.length > 0) return `is held by the finalizer ${foreign.join(', ')}`;
  if (isNamespace(object)) {
    const { conditions = [] } =
      (object as KubeObject<unknown, { conditions?: { status: string; message: string }[] }>).status ?? {};
    return conditions.findLast(({ status }) => status === 'True')?.message ?? 'its contents are still going';
  }
  const { matchLabels } = (object as KubeObject<{ selector?: { matchLabels?: object } }>).spec?.selector ?? {};
  if (!matchLabels) return 'has not gone yet';
  const labelSelector = Object.entries(matchLabels)
    .map((label) => label.join('='))
    .join();
  const pods =
    (await kube
      .list({ apiVersion: 'v1', kind: 'Pod', namespace, labelSelector, metadataOnly: true })
      .catch(ignoring(403))) ?? [];
  const names = pods.map(({ metadata: { name, finalizers } }) =>
    finalizers?.length ? `${name} (held by the finalizer ${finalizers.join(', ')})` : name,
  );
  return names.length > 0 ? `waits for its pods: ${listSome(names)}` : 'waits for what it owns';
}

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
  for (const [object, reason] of kept) attempt.keep(labelOf(object), describeKeeping(reason));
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

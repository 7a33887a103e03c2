import { ignoring } from '../../kube/errors.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, LABELS } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { groupBy, mapConcurrently } from '../batches.js';
import { asksToBeKept, isOurs, leavingEntries } from '../compare/ownership.js';
import type { Scene } from '../compare/scene.js';
import { readLive } from '../live.js';
import type { Run } from '../run.js';
import { noteCompletions, unnoted } from '../steps/completions.js';
import { remove } from './remove.js';

/** Deletes what has left the Plan, dependants first, and each level only when the one before is really gone. */
export async function removeLeaving(
  run: Run,
  scene: Scene,
  isChosen: (entry: Entry) => boolean = () => true,
): Promise<void> {
  const going = leavingEntries(scene).filter(([, entry]) => !entry.kept && isChosen(entry));
  const levels = [...groupBy(going, ([, entry]) => entry.order)].sort(([a], [b]) => b - a);
  for (const [, level] of levels) {
    const objects = (await stillOurs(scene, level)).filter((object) => !asksToBeKept(object));
    if (objects.length === 0) continue;
    const completed = unnoted(scene.record, objects);
    if (completed.length > 0) await run.update((record) => noteCompletions(record, completed));
    await run.confirm();
    await remove(run, objects);
  }
}

/** Takes the release's mark off its objects, which then belong to nobody. */
export async function disown(run: Run, scene: Scene): Promise<void> {
  const objects = await stillOurs(scene, leavingEntries(scene));
  await run.confirm();
  const labels = { [LABELS.release]: null, [LABELS.releaseNamespace]: null };
  const annotations = { [ANNOTATIONS.digest]: null, [ANNOTATIONS.configDigest]: null };
  await mapConcurrently(objects, (object) => {
    const metadata = { uid: object.metadata.uid, labels, annotations };
    return run.session.kube.patch(refOf(object), 'merge', { metadata }).catch(ignoring(404, 409));
  });
}

async function stillOurs({ session }: Scene, entries: [string, Entry][]): Promise<KubeObject[]> {
  const live = await readLive(
    session.kube,
    entries.map(([, entry]) => entry),
  );
  return entries.flatMap(([key, entry]) =>
    [live.get(key) ?? []].flat().filter((object) => isOurs(object, entry, session.release)),
  );
}

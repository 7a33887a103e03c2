import { ignoring } from '../../kube/errors.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';
import type { ReleaseRecord } from '../../release/record.js';
import { mapConcurrently } from '../batches.js';
import { helperRunOf } from '../compare/ownership.js';
import { readLive } from '../live.js';
import type { Session } from '../session.js';
import { noteCompletions, unnoted } from '../steps/completions.js';

/** Deletes a run's helpers. Whoever holds the lock also deletes those of dead runs, since no later one can exist. */
export async function removeHelpers(session: Session, runId: string, record: ReleaseRecord): Promise<number> {
  if (record.helpers.length === 0) return 0;
  const live = [...(await readLive(session.kube, record.helpers)).values()].filter(
    ({ metadata }) => !metadata.deletionTimestamp,
  );
  const holdsLock = (await session.lock.heldBy(runId)) !== undefined;
  const isToGo = (object: KubeObject): boolean => {
    const maker = helperRunOf(object, session.release);
    return maker !== undefined && (holdsLock || maker === runId);
  };
  const helpers = live.filter(isToGo);
  const completed = holdsLock ? unnoted(record, helpers) : [];
  if (completed.length > 0)
    await session.records.update(
      (each) => noteCompletions(each, completed),
      () => session.lock.confirm(runId),
    );
  await mapConcurrently(helpers, (helper) =>
    session.kube.delete(refOf(helper), { uid: helper.metadata.uid }).catch(ignoring(409)),
  );
  return helpers.length;
}

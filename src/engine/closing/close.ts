import { ignoring } from '../../kube/errors.js';
import { isMarkedBy } from '../../release/marks.js';
import { lastGood, storedDataOf, type ReleaseRecord } from '../../release/record.js';
import { leavingEntries } from '../compare/ownership.js';
import type { Ending } from '../contract.js';
import { readLive, type Live } from '../live.js';
import type { PlanIndex } from '../plan-index.js';
import type { Session } from '../session.js';
import { removeHelpers } from './helpers.js';

const DEFAULT_KEEP_REVISIONS = 10;

/**
 * Ends a run, however it went: removes helpers, records the outcome, collects stored data and frees the lock.
 * It may be called any number of times, by the run or its janitor. `index` is given only after a success.
 */
export async function close(session: Session, ending: Ending, index?: PlanIndex): Promise<void> {
  const { runId } = ending;
  const [lease, { record: opened }] = await Promise.all([session.lock.heldBy(runId), session.records.read()]);
  await removeHelpers(session, runId, opened);
  if (!lease) return;
  const confirm = (): Promise<unknown> => session.lock.confirm(runId);

  if (opened.openedBy === runId) {
    const unknown = Object.values(opened.objects).filter(({ uid, unmarked }) => !uid || unmarked === 'adopting');
    // The run may have broken the webhook that serves one of its kinds, and the lock must go all the same.
    const reading = readLive(session.kube, unknown, { metadataOnly: true });
    const live = ending.outcome === 'succeeded' ? await reading : await reading.catch(ignoring(500, 503));
    const record = await session.records.update((record) => {
      if (live) noteIdentities(record, live, session);
      noteOutcome(record, ending);
      if (index) forgetPruned(record, index, ending);
    }, confirm);
    const spentAt = new Map(opened.revisions.map(({ source, startedAt }) => [source, Date.parse(startedAt)]));
    await session.store.collect(storedDataOf(record.revisions), spentAt, confirm);
  }
  await session.lock.drop(lease);
}

function noteIdentities({ objects }: ReleaseRecord, live: Live, { release }: Session): void {
  for (const [key, object] of live) {
    const entry = objects[key];
    if (entry && isMarkedBy(object, release)) Object.assign(entry, { uid: object.metadata.uid, unmarked: undefined });
  }
}

function noteOutcome(
  record: ReleaseRecord,
  { runId, outcome, message, keepRevisions = DEFAULT_KEEP_REVISIONS }: Ending,
): void {
  record.helpers = [];
  const ours = record.revisions.find(({ run }) => run.runId === runId);
  if (ours?.outcome !== 'running') return;
  Object.assign(ours, { outcome, message, endedAt: new Date().toISOString() });
  const good = lastGood(record.revisions);
  record.revisions = record.revisions.filter(
    (revision, at, all) => at >= all.length - keepRevisions || revision === good,
  );
}

function forgetPruned(record: ReleaseRecord, index: PlanIndex, { ticket }: Ending): void {
  for (const [key, { kept }] of leavingEntries({ record, index }))
    if (!kept || ticket?.keepObjects) delete record.objects[key];
  for (const [key, mark] of Object.entries(record.jobs)) {
    const isDestroy = ticket?.verb === 'destroy';
    if (mark.once || (index.items.has(key) && !isDestroy)) continue;
    // Going forward again, however much later, is not to repeat a migration.
    if (ticket?.verb === 'rollback') mark.rolledBack = true;
    else if (isDestroy || !mark.rolledBack) delete record.jobs[key];
  }
  // What is left is a tombstone, which a reinstall needs: the salt, kept objects and Jobs that ran once.
  if (ticket?.verb === 'destroy') record.revisions = [];
}

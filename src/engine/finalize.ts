import { ignoring } from '../kube/errors.js';
import { storedDataOf } from '../release/record.js';
import { deleteHelpers } from './actions/helpers.js';
import type { RunOutcome } from './contract.js';
import { unidentifiedIn, withOutcome, withoutPruned } from './decide/record.js';
import type { PlanIndex } from './model/plan-index.js';
import { readLive } from './observe/live.js';
import type { ReleaseAccess } from './release-access.js';

/**
 * Ends a run, however it went: deletes helpers, records the outcome, collects stored data and frees the lock.
 * The run or its janitor may call it any number of times. `index` is given only after a success.
 */
export async function finalize(access: ReleaseAccess, end: RunOutcome, index?: PlanIndex): Promise<void> {
  const { runId, ticket: context } = end;
  const [lease, { record: committed }] = await Promise.all([access.lock.heldBy(runId), access.records.read()]);
  await deleteHelpers(access, runId, committed);
  if (!lease) return;
  const confirm = (): Promise<unknown> => access.lock.confirm(runId);

  if (committed.openedBy === runId) {
    // The run may have broken the webhook that serves one of its kinds, and the lock must be freed all the same.
    const reading = readLive(access.kube, unidentifiedIn(committed), { metadataOnly: true });
    const live = end.outcome === 'succeeded' ? await reading : await reading.catch(ignoring(500, 503));
    const record = await access.records.update((current) => {
      const ended = withOutcome(current, end, live ?? new Map(), new Date().toISOString());
      return index && context ? withoutPruned(ended, index, context) : ended;
    }, confirm);
    const spentAt = new Map(committed.revisions.map(({ source, startedAt }) => [source, Date.parse(startedAt)]));
    await access.store.collect(storedDataOf(record.revisions), spentAt, confirm);
  }
  await access.lock.drop(lease);
}

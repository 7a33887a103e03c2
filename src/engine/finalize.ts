import { isTransient, isWorthAwaiting } from '../kube/errors.js';
import { StepFailed, Superseded } from '../protocol/failures.js';
import { keyOf, refOf } from '../protocol/objects.js';
import { messageOf, type Problem } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import type { Lease } from '../release/lock.js';
import { storedDataOf, type ReleaseRecord } from '../release/record.js';
import { deleteFailedHooks, deleteHelpers } from './actions/helpers.js';
import type { Cleanup, RunOutcome } from './contract.js';
import { VERB_RULES } from './decide/goal.js';
import { afterSuccess, lackingFingerprints, unidentifiedIn, withFingerprints, withOutcome } from './decide/record.js';
import { stabilize } from './members/ending.js';
import { RECORD_LOST } from './model/errors.js';
import type { PlanIndex } from './model/plan-index.js';
import { readLive } from './observe/live.js';
import { whileServerAnswers } from './outages.js';
import type { ReleaseAccess } from './release-access.js';

/**
 * Ends a run, however it went: deletes helpers, records the outcome, collects stored data and frees the lock. The lock
 * is freed even if the rest fails. The run or its janitor may call this any number of times.
 */
export async function finalize(
  access: ReleaseAccess,
  end: RunOutcome,
  index?: PlanIndex,
  afterUnlock?: (lease: Lease) => Promise<void>,
): Promise<Cleanup> {
  const lease = await whileServerAnswers(access, () => access.lock.heldBy(end.runId));
  const warnings: Problem[] = [];
  const deletedHelpers: string[] = [];
  const cause = await whileServerAnswers(access, async () => {
    // An activity that was terminated or timed out may still be running, and would work against the cleanup.
    if (lease && end.outcome !== 'succeeded') await access.lock.markEnded(lease);
    const { record } = await access.records.read();
    const helpers = await deleteHelpers(access, end.runId, record);
    deletedHelpers.push(...helpers.deleted);
    // A run that ends by itself has told of these already.
    if (end.outcome === 'interrupted') warnings.push(...helpers.warnings);
    if (!lease) return unrecordedSuccess(record, end);
    if (end.outcome === 'failed' && record.openedBy === end.runId) await deleteFailedHooks(access, record);
    if (end.outcome !== 'succeeded' && record.openedBy === end.runId)
      warnings.push(...(await stabilize(access, record, end.runId)));
    const ended =
      record.openedBy === end.runId
        ? await recordOutcome(access, end, { ...record, helpers: helpers.left }, index)
        : undefined;
    const collecting = ended || !end.ticket ? collect(access, end.runId, record, ended ?? record) : [];
    warnings.push(...(await Promise.all([collecting, access.summaries.publish()]))[0]);
    return ended || !end.ticket || VERB_RULES[end.ticket.verb].endsRelease ? undefined : RECORD_LOST;
  }).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return `its outcome could not be recorded: ${messageOf(error)}`;
  });
  if (lease) await whileServerAnswers(access, () => access.lock.drop(lease));
  if (lease) await afterUnlock?.(lease);
  // A run that has opened has left the queue.
  if (!end.ticket) await whileServerAnswers(access, () => access.queue.leave(end.runId));
  if (cause && end.outcome === 'succeeded') throw new StepFailed({ step: STAGES.record, cause });
  return { deletedHelpers, freedLock: lease !== undefined, warnings };
}

async function recordOutcome(
  access: ReleaseAccess,
  end: RunOutcome,
  known: ReleaseRecord,
  index?: PlanIndex,
): Promise<ReleaseRecord> {
  // The run may have broken one of its own kinds, or lack the right to read it. Those objects stay without a UID.
  const written = index ? lackingFingerprints(known, index).map(({ object }) => refOf(object)) : [];
  const refs = new Map([...unidentifiedIn(known), ...written].map((ref) => [keyOf(ref), ref]));
  const live = await readLive(access.kube, [...refs.values()], {
    metadataOnly: written.length === 0,
    onUnreadable: (_refs, error) => {
      if (error.isTransient && error.code !== 500 && error.code !== 503) throw error;
    },
  });
  const change = (record: ReleaseRecord): ReleaseRecord => {
    const ended = withOutcome({ ...record, helpers: known.helpers }, end, live, new Date().toISOString());
    return index && end.ticket ? withFingerprints(afterSuccess(ended, index, end.ticket), index, live) : ended;
  };
  return access.records.update(change, () => access.lock.confirm(end.runId));
}

/** Without the lock, the run was either finalized before or has lost its release. */
function unrecordedSuccess({ revisions }: ReleaseRecord, { runId }: RunOutcome): string | undefined {
  const { outcome = 'succeeded' } = revisions.find(({ run }) => run.runId === runId) ?? {};
  return outcome === 'succeeded' ? undefined : 'it lost the lock of its release before its success was recorded';
}

async function collect(
  { store, lock, queue }: ReleaseAccess,
  runId: string,
  before: ReleaseRecord,
  after: ReleaseRecord,
): Promise<Problem[]> {
  const spentAt = new Map(before.revisions.map(({ source, startedAt }) => [source, Date.parse(startedAt)]));
  try {
    const inUse = storedDataOf(after);
    // A client that finds its input in the record does not upload it, so nothing else would spare it.
    if (before.revisions.some(({ source }) => !inUse.has(source)))
      for (const { input } of await queue.read()) if (input) inUse.add(input);
    await store.collect(inUse, spentAt, () => lock.confirm(runId));
    return [];
  } catch (error) {
    if (isWorthAwaiting(error)) throw error;
    return error instanceof Superseded
      ? []
      : [{ message: `the data of old revisions was not deleted: ${messageOf(error)}` }];
  }
}

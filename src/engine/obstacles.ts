import { ApiError, hasCode, ignoring } from '../kube/errors.js';
import { labelOf, refOf } from '../protocol/objects.js';
import { refuse, type Problem } from '../protocol/problems.js';
import { storedDataOf } from '../release/record.js';
import { retained } from './decide/record.js';
import { webhookNamesOf } from './model/tiers.js';
import type { PlannedRun } from './planner.js';
import type { ReleaseAccess } from './release-access.js';

/** Admission control learns of a deletion through a watch, and so a little late. */
const ADMISSION_LAG_MS = 2000;

/**
 * A release can block its own bookkeeping, with a webhook or a quota, and so the very run that would mend it. This
 * removes such an obstacle if the run may, and says so. Otherwise it throws the error.
 */
export async function removeObstacle(
  access: ReleaseAccess,
  planned: PlannedRun,
  runId: string,
  error: unknown,
): Promise<Problem> {
  if (error instanceof ApiError && error.webhook) return deleteOwnWebhook(access, planned, error);
  if (hasCode(error, 403) && /exceeded quota/.test(error.message))
    return dropOldRevisions(access, planned, runId, error);
  throw error;
}

/** Only a rollback or a destroy does this, and only with a webhook that it would delete in any case. */
async function deleteOwnWebhook(
  access: ReleaseAccess,
  { goal, decision }: PlannedRun,
  error: ApiError,
): Promise<Problem> {
  const blocker = decision.pruning.find(
    ({ live, keptBecause }) => !keptBecause && webhookNamesOf(live).includes(error.webhook),
  );
  if (!blocker || goal.isNewInput || goal.options.keepObjects) throw error;
  await access.kube.delete(refOf(blocker.live), { uid: blocker.live.metadata.uid }).catch(ignoring(409));
  await access.sleep(ADMISSION_LAG_MS);
  return { message: `${labelOf(blocker.live)} was deleted first, because it blocked the release's own record` };
}

async function dropOldRevisions(
  access: ReleaseAccess,
  { goal, snapshot }: PlannedRun,
  runId: string,
  error: ApiError,
): Promise<Problem> {
  const { length } = snapshot.record.revisions;
  const revisions = retained(snapshot.record, goal.options.keepRevisions);
  if (revisions.length === length) {
    const advice =
      length > 1 ? '; each revision is stored in two Secrets, and --keep-revisions 1 frees those of old ones' : '';
    refuse(error.message + advice);
  }
  const confirm = (): Promise<unknown> => access.lock.confirm(runId);
  await access.records.update((record) => ({ ...record, revisions }), confirm);
  await access.store.collect(storedDataOf({ ...snapshot.record, revisions }), new Map(), confirm);
  await access.sleep(ADMISSION_LAG_MS);
  return { message: 'old revisions were dropped first, because a quota had no room for the new one' };
}

import { hasCode } from '../kube/errors.js';
import { Busy, Superseded, type RunRef } from '../protocol/failures.js';
import { isMapping } from '../protocol/objects.js';
import type { Verb } from '../protocol/workflows.js';
import { hasExpired, holderOf } from '../release/lock.js';
import { digestOf } from '../release/record.js';
import type { RunCache } from './actions/attempt.js';
import { mapConcurrently } from '../collections.js';
import type { RunContext, RunLookup } from './contract.js';
import type { Goal } from './decide/goal.js';
import { adoptedIn, withIntent } from './decide/record.js';
import { finalize } from './finalize.js';
import type { PlannedRun } from './planner.js';
import type { ReleaseAccess } from './release-access.js';

export interface Committed {
  context: RunContext;
  /** Absent if an earlier attempt committed, so that the record must be read from the cluster. */
  cached?: RunCache;
}

const POLL_MS = { first: 50, longest: 1000 };

/** Returns when no other run holds the lock. `freed` means that one did, so the release may have changed. */
export async function waitForLock(
  access: ReleaseAccess,
  goal: Goal,
  run: RunRef,
  lookUp: RunLookup,
): Promise<'free' | 'held' | 'freed'> {
  const { ifBusy = goal.ifBusy } = goal.options;
  for (let round = 0; ; round++) {
    const lease = await access.lock.read();
    if (!lease) return round === 0 ? 'free' : 'freed';
    const holder = holderOf(lease);
    if (holder.runId === run.runId) return 'held';
    const state = await lookUp(holder);
    if (state === 'closed' || (state !== 'open' && hasExpired(lease))) {
      await access.lock.break(lease);
    } else if (state !== 'cleaning-up') {
      if (ifBusy === 'fail') throw new Busy(holder);
      if (ifBusy === 'supersede' && holder.startedAt > run.startedAt) {
        throw new Superseded(`A later run, workflow ${holder.workflowId}, holds the release.`);
      }
      if (ifBusy === 'supersede') await access.lock.ask(lease, run);
    }
    access.call.report?.(`waiting for workflow ${holder.workflowId} to ${ifBusy === 'supersede' ? 'stop' : 'end'}`);
    await access.sleep(Math.min(POLL_MS.longest, POLL_MS.first * 1.3 ** round));
  }
}

/** `impossible` is a destroy in a namespace that is being deleted, where no Lease can be made. */
export async function takeLock(
  access: ReleaseAccess,
  { release, isNewInput, endsRelease }: Goal,
  run: RunRef,
  lookUp: RunLookup,
): Promise<'held' | 'lost' | 'impossible'> {
  try {
    const isHeld = await access.inNamespace(isNewInput && release.namespace, () => access.lock.take(run));
    return isHeld ? 'held' : 'lost';
  } catch (error) {
    const isTerminating = hasCode(error, 403) && error.isNamespaceTerminating;
    if (endsRelease && (isTerminating || hasCode(error, 404))) return 'impossible';
    throw error;
  } finally {
    // Even a request that was aborted may have taken the lock.
    await unlockIfEnded(access, run, lookUp);
  }
}

/** Stores the Plan and the record that say what the run will do. Returns nothing if the record changed meanwhile. */
export async function commitIntent(
  access: ReleaseAccess,
  { goal, snapshot, decision }: PlannedRun,
  { run, verb, isLocked }: { run: RunRef; verb: Verb; isLocked: boolean },
): Promise<Committed | undefined> {
  const { index, release, options } = goal;
  const { salt } = snapshot.record;
  const put = async (data: unknown): Promise<string | undefined> =>
    isMapping(data) ? access.store.put(salt, data) : (data as string | undefined);
  // A rollback stores nothing, so that no quota can refuse it.
  const isStored = goal.origin && digestOf(salt, index.stored) === goal.origin.plan;
  const [plan, source, adopted] = goal.endsRelease
    ? [index.steps.size > 0 && isLocked ? goal.origin?.plan : undefined]
    : await mapConcurrently(
        [
          isStored ? goal.origin?.plan : index.stored,
          ...(decision.makesRevision ? [goal.source, adoptedIn(decision)] : []),
        ],
        put,
      );
  const context: RunContext = {
    verb,
    release,
    serviceAccount: options.serviceAccount,
    runId: run.runId,
    revision: decision.revision,
    plan,
    ...(!isLocked && { unlocked: true }),
    ...(options.keepObjects && { keepObjects: true }),
    ...(decision.deletesNamespace && !options.deleteNamespace && { sparesStrangers: true }),
    ...(index.replacing.length > 0 && { replacing: index.replacing }),
  };
  const record = withIntent(goal, decision, run, {
    plan: plan ?? '',
    source: source ?? '',
    adopted,
    captures: snapshot.captures,
  });
  // A second attempt must not undo what the run has recorded since the first.
  const isRetry = snapshot.record.openedBy === run.runId;
  if (!isRetry && !(await access.records.swap({ record, version: snapshot.version })) && isLocked) return undefined;
  // An unlocked destroy may never find the record again, since it goes with the namespace.
  return { context, cached: isRetry && isLocked ? undefined : { index, record } };
}

/** An attempt can outlive its run and the janitor, and then nobody else would free the lock that it has just taken. */
async function unlockIfEnded(access: ReleaseAccess, run: RunRef, lookUp: RunLookup): Promise<void> {
  if ((await lookUp(run)) === 'open') return;
  await finalize(access.nonCancellable(), { release: access.release, runId: run.runId, outcome: 'interrupted' });
  throw new Superseded('This run ended before it had opened.');
}

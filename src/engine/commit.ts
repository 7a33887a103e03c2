import { mapConcurrently } from '../collections.js';
import type { RunRef } from '../protocol/failures.js';
import { isMapping } from '../protocol/objects.js';
import type { Verb } from '../protocol/workflows.js';
import { digestOf } from '../release/record.js';
import type { RunContext } from './contract.js';
import { adoptedIn, withIntent } from './decide/record.js';
import { findPlan } from './observe/plans.js';
import type { PlannedRun } from './planner.js';
import type { ReleaseAccess } from './release-access.js';
import { RunCache } from './run-cache.js';

export interface Committed {
  context: RunContext;
  /** Absent if an earlier attempt committed, so that the record must be read from the cluster. */
  cached?: RunCache;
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
  const { origin, endsRelease } = goal;
  // A rollback or a destroy stores no Plan that is there already, so that no quota can refuse it.
  const earlier = origin && (await findPlan(access.store, origin));
  const isStored =
    earlier &&
    (digestOf(salt, earlier.plan) === digestOf(salt, index.stored.plan) ||
      (endsRelease && !earlier.plan.spec.steps.some(({ onDestroy, isPostponed }) => onDestroy && isPostponed)));
  const hasPlan = !endsRelease || (index.steps.size > 0 && isLocked);
  const [plan, source, adopted] = await mapConcurrently(
    [
      hasPlan ? (isStored ? origin?.plan : index.stored) : undefined,
      ...(decision.makesRevision ? [goal.source, adoptedIn(decision)] : []),
    ],
    put,
  );
  const renderings = isStored ? origin?.renderings : undefined;
  const { replacing = [] } = index.options;
  const context: RunContext = {
    verb,
    release,
    serviceAccount: options.serviceAccount,
    runId: run.runId,
    revision: decision.revision,
    plan,
    ...(!isLocked && { unlocked: true }),
    ...(options.keepObjects && { keepObjects: true }),
    ...(options.skipGates && { skipsGates: true }),
    ...(options.alsoDelete?.includes('claims') && { deletesClaims: true }),
    ...(decision.deletesNamespace && !options.deleteNamespace && { sparesStrangers: true }),
    ...(replacing.length > 0 && { replacing }),
  };
  const record = withIntent(goal, decision, run, {
    plan: plan ?? '',
    source: source ?? '',
    adopted,
    renderings,
    captures: snapshot.captures,
  });
  // A second attempt must not undo what the run has recorded since the first.
  const isRetry = snapshot.record.openedBy === run.runId;
  if (!isRetry && !(await access.records.swap({ record, version: snapshot.version })) && isLocked) return undefined;
  // An unlocked destroy may never find the record again, since it goes with the namespace.
  return { context, cached: isRetry && isLocked ? undefined : new RunCache(context, record, index, renderings) };
}

import { mapConcurrently } from '../collections.js';
import { suggestion } from '../plan/suggest.js';
import { Frozen, Superseded, type RunRef } from '../protocol/failures.js';
import type { Options } from '../protocol/options.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { isOperatorRun, releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { readFreeze } from '../release/freezes.js';
import { ownerLeaseOf } from '../release/lock.js';
import { digestOf, presentDigestOf, type Revision } from '../release/record.js';
import { Records } from '../release/records.js';
import { actionsOf } from './actions/index.js';
import { commitIntent, type Committed } from './commit.js';
import type { Abilities, OtherRuns, Preview, RunOutline, RunRequest } from './contract.js';
import { writes } from './decide/compare.js';
import { isIdle } from './decide/index.js';
import { outlineOf, sizeProblems } from './decide/outline.js';
import { detailedSteps, plannedSteps } from './decide/preview.js';
import { leaves } from './decide/pruning.js';
import { followsLaterRuns, ifBusyOf, LockQueue } from './lock-queue.js';
import { takeLock } from './locking.js';
import { checkCluster } from './observe/cluster.js';
import { readOutputs } from './observe/outputs.js';
import { readNotRolledOut } from './observe/rolled-out.js';
import { removeObstacle } from './obstacles.js';
import { refuseIfOvertaken } from './overtaking.js';
import { outlineFor, planRun, type PlannedRun } from './planner.js';
import { safePlannedSteps, safeProblems } from './redaction.js';
import type { ReleaseAccess } from './release-access.js';
import { isStoredInput, unwrap } from './request.js';

const LONGEST_PAUSE_MS = 1000;
const OPERATOR = {
  holds:
    'the operator manages this release, and holds off until its resource changes or is resumed; make the change there too',
  reinstalls:
    'the operator manages this release, and will install it again unless its resource is deleted or suspended',
};

/**
 * Plans a run, takes the lock and commits the intent. Planning comes first, so that a bad input supersedes nobody
 * and a repeat writes nothing. If another run changes the record in between, the run is planned again.
 */
export async function open(
  access: ReleaseAccess,
  request: RunRequest,
  run: RunRef,
  { lookUp, laterRuns, ...abilities }: Abilities & OtherRuns,
): Promise<{ outline: RunOutline; committed?: Committed }> {
  await checkCluster(access.worker, request.options.cluster);
  const warnings: Problem[] = [];
  const input = isStoredInput(request.input) ? request.input.digest : undefined;
  const queue = new LockQueue(access, { ...run, input }, lookUp);
  for (let round = 0; ; round++) {
    if (round > 0) await access.sleep(Math.min(LONGEST_PAUSE_MS, round * 10));
    const planned = await planRun(access, request, { ...abilities, runId: run.runId });
    const { goal, snapshot, decision } = planned;
    const isCurrent = async (): Promise<boolean> => (await access.records.read()).version === snapshot.version;
    await refuseIfOutdated(planned, run, queue);
    if (problemsOf(planned).length > 0) {
      if (await isCurrent()) throw refusalOf(planned);
      continue;
    }
    const lock = await queue.waitForLock(goal);
    if (lock === 'freed') continue;
    if (lock === 'free' && isIdle(goal, snapshot, decision)) {
      // An earlier run may have taken the lock just before, and read the queue as it was.
      const isTaken = (await queue.goAhead()) && (await access.lock.read());
      if (!isTaken && (await isCurrent())) return { outline: await idleOutline(access, planned) };
      continue;
    }
    const hasCommitted = snapshot.record.openedBy === run.runId;
    const frozen = hasCommitted ? undefined : await freezeAgainst(access, planned);
    if (frozen) throw frozen;

    try {
      const taken = await takeLock(access, goal, run, lookUp);
      if (taken === 'lost' || !(await isCurrent())) continue;
      if (!hasCommitted) await refuseIfOvertaken(access, goal, run, laterRuns);
      const [committed, notRolledOut, owner] = await Promise.all([
        commitIntent(access, planned, { run, verb: request.verb, isLocked: taken === 'held' }),
        notRolledOutIn(access, planned),
        isOperatorRun(run) ? undefined : access.kube.get(ownerLeaseOf(access.release)),
      ]);
      // Only now, so that a run which finds the queue empty also finds the record changed.
      if (committed) await Promise.all([queue.goAhead(), access.summaries.publish()]);
      if (committed && owner?.metadata.ownerReferences)
        warnings.push({ message: goal.endsRelease ? OPERATOR.reinstalls : OPERATOR.holds });
      if (committed)
        return {
          outline: { ...outlineFor(planned, actionsOf, { warnings, notRolledOut }), ticket: committed.context },
          committed,
        };
    } catch (error) {
      warnings.push(await removeObstacle(access, planned, run.runId, error));
    }
  }
}

/**
 * Answers for a deploy that has the last one's input and finds nothing to do. It takes no lock and writes nothing, so
 * the run needs no janitor. Anything else is left to {@link open}.
 */
export async function openRepeat(
  access: ReleaseAccess,
  request: RunRequest,
  abilities: Abilities,
): Promise<RunOutline | undefined> {
  const { input, options } = request;
  const [{ record, version }] = await Promise.all([
    access.records.read(),
    checkCluster(access.worker, options.cluster),
  ]);
  const source = isStoredInput(input)
    ? input.digest
    : digestOf(record.salt, { resource: unwrap(input).resource, params: options.params ?? {} });
  const last = record.revisions.at(-1);
  if (last?.source !== source || last.outcome !== 'succeeded' || !holdsWhatIsExpected(options, record.revisions))
    return undefined;

  const [planned, queued] = await Promise.all([
    planRun(access, request, { ...abilities, allowedUrls: undefined }),
    access.queue.read(),
  ]);
  const { goal, snapshot, decision } = planned;
  if (queued.length > 0 || decision.problems.length > 0 || !isIdle(goal, snapshot, decision)) return undefined;
  const [lease, now, outline] = await Promise.all([
    access.lock.read(),
    access.records.read(),
    idleOutline(access, planned),
  ]);
  return lease || now.version !== version ? undefined : outline;
}

/** What a run would do. */
export async function preview(access: ReleaseAccess, request: RunRequest, abilities: Abilities): Promise<Preview> {
  await checkCluster(access.worker, request.options.cluster);
  const planned = await planRun(access, request, abilities);
  const { goal, decision, dryRuns, masks } = planned;
  if (problemsOf(planned).length > 0) throw refusalOf(planned);
  const frozen = await freezeAgainst(access, planned);
  return {
    ...outlineFor(planned, actionsOf, {
      ...(await absenceIn(access, planned)),
      warnings: frozen ? [{ message: frozen.message }] : [],
    }),
    frozen: frozen?.freeze,
    params: goal.params,
    planned: safePlannedSteps(plannedSteps(detailedSteps(goal, decision, dryRuns)), masks),
  };
}

/** A freeze holds for each namespace that a run would write to. Rollbacks, undos and restarts go through. */
export async function freezeAgainst(
  { kube, release }: ReleaseAccess,
  { goal, snapshot, decision }: PlannedRun,
): Promise<Frozen | undefined> {
  const { restoresRevision, options } = goal;
  if (restoresRevision || options.undo || options.breakFreeze || isIdle(goal, snapshot, decision)) return undefined;
  const written = decision.steps.flatMap(({ changes }) => changes.filter(writes).map(({ object }) => object));
  const deleted = decision.pruning.filter(leaves).map(({ live }) => live);
  const namespaces = new Set([
    release.namespace,
    ...[...written, ...deleted].flatMap(({ metadata }) => metadata.namespace ?? []),
  ]);
  const [freeze] = (
    await mapConcurrently(namespaces, async (namespace) => (await readFreeze(kube, namespace)) ?? [])
  ).flat();
  return freeze && new Frozen(freeze);
}

async function refuseIfOutdated(
  { goal, snapshot: { record, history } }: PlannedRun,
  run: RunRef,
  queue: LockQueue,
): Promise<void> {
  if (record.openedBy !== run.runId && !holdsWhatIsExpected(goal.options, history))
    throw new Superseded('Another run has changed the release, so this one did nothing.');
  if ((record.openedAt ?? 0) <= run.startedAt || record.openedBy === run.runId || followsLaterRuns(goal)) return;
  // Of two that start at once, the one that loses is told who holds the release, whichever it is.
  if (ifBusyOf(goal) === 'fail') await queue.waitForLock(goal);
  throw new Superseded('A run that started later has changed the release, so this one did nothing.');
}

function holdsWhatIsExpected({ fromDigest }: Options, revisions: Revision[]): boolean {
  return fromDigest === undefined || fromDigest === presentDigestOf(revisions);
}

export function problemsOf({ goal, decision }: PlannedRun): Problem[] {
  return [...sizeProblems(outlineOf(goal, decision, actionsOf)), ...decision.problems];
}

function refusalOf(planned: PlannedRun): InvalidInput {
  return new InvalidInput(safeProblems(problemsOf(planned), planned.masks));
}

async function idleOutline(access: ReleaseAccess, planned: PlannedRun): Promise<RunOutline> {
  const { goal } = planned;
  return outlineFor(planned, actionsOf, {
    ...(await absenceIn(access, planned)),
    notRolledOut: await notRolledOutIn(access, planned),
    outputs: goal.endsRelease ? {} : await readOutputs(access, goal.index),
  });
}

/** A destroy that finds nothing was most likely given a misspelt name, or the wrong namespace. */
async function absenceIn(
  { kube, release }: ReleaseAccess,
  { goal, snapshot, decision }: PlannedRun,
): Promise<Pick<RunOutline, 'notFound'>> {
  if (!goal.endsRelease || !isIdle(goal, snapshot, decision)) return {};
  const unlisted = (): [] => [];
  const others = await Records.list(kube)
    .catch(() => Records.list(kube, release.namespace))
    .catch(unlisted);
  const isNear = ({ name, namespace }: ReleaseRef): boolean =>
    name === release.name || (namespace === release.namespace && suggestion(release.name, [name]) !== '');
  const near = others
    .map((each) => each.release)
    .filter(isNear)
    .map(releaseLabel);
  const hint = suggestion(releaseLabel(release), near) || (near.length > 0 ? `; did you mean "${near[0]}"?` : '.');
  return { notFound: `There is no release ${releaseLabel(release)}, so nothing was deleted${hint}` };
}

/** A run in which a step has work finds this out at its end. */
async function notRolledOutIn(
  { kube }: ReleaseAccess,
  { goal, snapshot, decision }: PlannedRun,
): Promise<string[] | undefined> {
  if (goal.endsRelease || decision.steps.some(({ runs }) => runs)) return undefined;
  const planned = new Map([...snapshot.live].filter(([key]) => goal.index.items.has(key)));
  return readNotRolledOut(kube, snapshot.record, planned);
}

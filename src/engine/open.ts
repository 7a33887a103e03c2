import type { Blueprint } from '../plan/blueprint.js';
import { formatOf } from '../plan/format.js';
import { Superseded, type RunRef } from '../protocol/failures.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { digestOf } from '../release/record.js';
import { actionsOf } from './actions/index.js';
import { commitIntent, takeLock, waitForLock, type Committed } from './commit.js';
import type { Preview, RunLookup, RunOutline, RunRequest } from './contract.js';
import { isIdle } from './decide/index.js';
import { outlineOf } from './decide/outline.js';
import { changeListOf, detailedSteps, plannedSteps } from './decide/preview.js';
import { checkCluster } from './observe/cluster.js';
import { readOutputs } from './observe/outputs.js';
import { removeObstacle } from './obstacles.js';
import { planRun, type PlannedRun } from './planner.js';
import { safeOutline, safePlannedSteps, safeProblems } from './redaction.js';
import type { ReleaseAccess } from './release-access.js';
import { isStoredInput, unwrap } from './request.js';

const LONGEST_PAUSE_MS = 1000;

/**
 * Plans a run, takes the lock and commits the intent. Planning comes first, so that a bad input supersedes nobody
 * and a repeat writes nothing. If another run changes the record in between, the run is planned again.
 */
export async function open(
  access: ReleaseAccess,
  request: RunRequest,
  run: RunRef,
  { blueprints, lookUp, allowedUrls }: { blueprints: Blueprint[]; lookUp: RunLookup; allowedUrls?: string[] },
): Promise<{ outline: RunOutline; committed?: Committed }> {
  await checkCluster(access.worker, request.options.cluster);
  const warnings: Problem[] = [];
  for (let round = 0; ; round++) {
    if (round > 0) await access.sleep(Math.min(LONGEST_PAUSE_MS, round * 10));
    const planned = await planRun(access, request, { blueprints, allowedUrls, runId: run.runId });
    const { goal, snapshot, decision } = planned;
    const isCurrent = async (): Promise<boolean> => (await access.records.read()).version === snapshot.version;
    refuseIfOutdated(planned, request, run);
    if (decision.problems.length > 0) {
      if (await isCurrent()) throw refusalOf(planned);
      continue;
    }
    const lock = await waitForLock(access, goal, run, lookUp);
    if (lock === 'freed') continue;
    if (lock === 'free' && isIdle(goal, snapshot, decision)) {
      if (await isCurrent()) return { outline: await idleOutline(access, planned) };
      continue;
    }
    try {
      const taken = await takeLock(access, goal, run, lookUp);
      if (taken === 'lost' || !(await isCurrent())) continue;
      const committed = await commitIntent(access, planned, { run, verb: request.verb, isLocked: taken === 'held' });
      if (committed) return { outline: { ...outlineFor(planned, { warnings }), ticket: committed.context }, committed };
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
  blueprints: Blueprint[],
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
  if (last?.source !== source || last.outcome !== 'succeeded') return undefined;

  const planned = await planRun(access, request, { blueprints });
  const { goal, snapshot, decision } = planned;
  if (decision.problems.length > 0 || !isIdle(goal, snapshot, decision)) return undefined;
  const [lease, now, outline] = await Promise.all([
    access.lock.read(),
    access.records.read(),
    idleOutline(access, planned),
  ]);
  return lease || now.version !== version ? undefined : outline;
}

/** What a run would do. */
export async function preview(
  access: ReleaseAccess,
  request: RunRequest,
  blueprints: Blueprint[],
  allowedUrls?: string[],
): Promise<Preview> {
  await checkCluster(access.worker, request.options.cluster);
  const planned = await planRun(access, request, { blueprints, allowedUrls });
  const { goal, decision, dryRuns, masks } = planned;
  if (decision.problems.length > 0) throw refusalOf(planned);
  return {
    ...outlineFor(planned),
    planned: safePlannedSteps(plannedSteps(detailedSteps(goal, decision, dryRuns)), masks),
  };
}

function refuseIfOutdated({ goal, snapshot: { record } }: PlannedRun, request: RunRequest, run: RunRef): void {
  // A run that waits its turn has asked to come after the others. Any other must not undo one that started later.
  if ((goal.options.ifBusy ?? goal.ifBusy) !== 'wait' && (record.openedAt ?? 0) > run.startedAt)
    throw new Superseded('A run that started later has changed the release, so this one did nothing.');
  if (!request.runsActions && formatOf(goal.index.plan) > 1)
    throw new InvalidInput([
      { message: 'an older worker began this run, and the Plan needs a newer one; upgrade all workers' },
    ]);
}

function refusalOf({ decision, masks }: PlannedRun): InvalidInput {
  return new InvalidInput(safeProblems(decision.problems, masks));
}

function outlineFor({ goal, decision, dryRuns, masks }: PlannedRun, more: Partial<RunOutline> = {}): RunOutline {
  const gated = new Set(decision.steps.flatMap(({ step, asksApproval }) => (asksApproval ? step.name : [])));
  const changes = changeListOf(safePlannedSteps(detailedSteps(goal, decision, dryRuns), masks), gated, masks.text);
  const rollbackTo = goal.restoresRevision && goal.origin?.number;
  const outline = { ...outlineOf(goal, decision, actionsOf), changes, rollbackTo };
  return safeOutline({ ...outline, ...more, warnings: [...(more.warnings ?? []), ...outline.warnings] }, masks);
}

async function idleOutline(access: ReleaseAccess, planned: PlannedRun): Promise<RunOutline> {
  const { goal, masks } = planned;
  return outlineFor(planned, { outputs: goal.endsRelease ? {} : await readOutputs(access, goal.index, masks) });
}

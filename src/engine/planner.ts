import { isSecret, valuesOfSecret } from '../plan/late-values.js';
import type { Versioned } from '../release/records.js';
import { urlProblems } from './checks/requests.js';
import type { Abilities, RunOutline, RunRequest } from './contract.js';
import { rollbackToOf, type Goal } from './decide/goal.js';
import { decide, type Decision } from './decide/index.js';
import { outlineOf, type ActionsOf } from './decide/outline.js';
import { changeListOf, detailedSteps } from './decide/preview.js';
import { restartProblems } from './decide/restarts.js';
import { reviewProblems } from './decide/review.js';
import type { DryRuns, Snapshot } from './decide/snapshot.js';
import { NO_UNKNOWNS } from './decide/unknowns.js';
import type { Masks } from './model/mask.js';
import { dryRun } from './observe/dry-runs.js';
import { readGoal, type Known } from './observe/goal.js';
import { readMasks, readOwnersSecrets } from './observe/secrets.js';
import { takeSnapshot } from './observe/snapshot.js';
import { safeOutline, safePlannedSteps } from './redaction.js';
import type { ReleaseAccess } from './release-access.js';

export interface PlannedRun {
  goal: Goal;
  snapshot: Snapshot;
  dryRuns: DryRuns;
  decision: Decision;
  /** For all that is shown of the decision, which is not masked. */
  masks: Masks;
}

export interface PlanningOptions extends Abilities {
  runId?: string;
  /** Tries every write, as a diff needs. */
  isThorough?: boolean;
  /** A write that the caller may not make is then left unchecked, and is no problem. */
  mayOnlyRead?: boolean;
}

/** Observes and decides a whole run. It writes nothing. */
export async function planRun(
  access: ReleaseAccess,
  request: RunRequest,
  options: PlanningOptions,
): Promise<PlannedRun> {
  const { runId, allowedUrls } = options;
  const known = knownTo(runId, await access.records.read());
  const goalWith = await readGoal(access, request, known, options);
  const unknowns = { ...NO_UNKNOWNS, outputs: new Set(request.options.reviewed?.unknownOutputs) };

  let planned = await settle(access, await goalWith(unknowns), known, options);
  while (isOutdated(planned)) planned = await settle(access, await goalWith(planned.decision.unknowns), known, options);

  const { goal, snapshot, decision } = planned;
  // Once the run has committed, its own restart is among the changes.
  const mustBeAlone = goal.onlyRestarts && (runId === undefined || known.record.openedBy !== runId);
  const without =
    mustBeAlone && (await settle(access, { ...goal, options: { ...goal.options, steps: [] } }, known, options));
  const problems = [
    ...(without ? restartProblems(without.decision) : []),
    ...reviewProblems(goal, snapshot, decision),
    ...(allowedUrls && goal.isNewInput ? urlProblems(goal.index.plan, allowedUrls) : []),
    ...decision.problems,
  ];
  return { ...planned, decision: { ...decision, problems } };
}

export function knownTo(runId: string | undefined, current: Versioned): Versioned & Known & { runId?: string } {
  return { ...current, runId, history: current.record.revisions.filter(({ run }) => run.runId !== runId) };
}

/** Decides a goal again and again, until no more turns out to be unknown, and the API server has tried every write. */
export async function settle(
  access: ReleaseAccess,
  goal: Goal,
  known: ReturnType<typeof knownTo>,
  { isThorough, mayOnlyRead }: Pick<PlanningOptions, 'isThorough' | 'mayOnlyRead'> = {},
): Promise<PlannedRun> {
  const snapshot = await takeSnapshot(access, goal, known);
  const live = [...snapshot.live.values()];
  const liveSecrets = [...live.filter(isSecret).flatMap(valuesOfSecret), ...(await readOwnersSecrets(access, live))];
  const masks = await readMasks(access, goal.index, known.record, liveSecrets);

  for (let dryRuns: DryRuns = new Map(); ;) {
    const decision = decide(goal, snapshot, dryRuns, { isThorough });
    const planned = { goal, snapshot, dryRuns, decision, masks };
    if (isOutdated(planned)) return planned;
    if (decision.unknowns.steps.size > goal.unknowns.steps.size) goal = { ...goal, unknowns: decision.unknowns };
    else if (decision.untried.length === 0) return planned;
    else dryRuns = new Map([...dryRuns, ...(await dryRun(access, decision.untried, mayOnlyRead))]);
  }
}

/** Whether the goal was made with an output, or a rendering, that the decision has found to be not final. */
function isOutdated({ goal: { index }, decision: { unknowns } }: PlannedRun): boolean {
  const { outputs, postponed } = unknowns;
  return (
    [...outputs].some((id) => Object.hasOwn(index.outputs, id)) ||
    [...postponed].some((name) => !index.step(name).isPostponed)
  );
}

/** What the workflow is told of a decision, masked. */
export function outlineFor(
  { goal, decision, dryRuns, masks }: PlannedRun,
  actionsOf: ActionsOf,
  more: Partial<RunOutline> = {},
): RunOutline {
  const gated = new Set(decision.steps.flatMap(({ step, asksApproval }) => (asksApproval ? step.name : [])));
  const changes = changeListOf(safePlannedSteps(detailedSteps(goal, decision, dryRuns), masks), gated, masks.text);

  const outline = { ...outlineOf(goal, decision, actionsOf), changes, rollbackTo: rollbackToOf(goal) };
  return safeOutline({ ...outline, ...more, warnings: [...(more.warnings ?? []), ...outline.warnings] }, masks);
}

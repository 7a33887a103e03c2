import { labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../../protocol/workflows.js';
import type { RunOutline, StepAction, StepOutline } from '../contract.js';
import { isNamespace, stepSummary, summaryOf } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { longestMsOf } from '../model/tally.js';
import type { Goal } from './goal.js';
import type { Decision } from './index.js';
import { leaves, type PruneCandidate } from './pruning.js';
import type { StepDecision } from './steps.js';

/** Keeps a result within Temporal's limit on payloads. */
const MOST_LISTED = 1000;
const LARGE_PLAN = 200;
/** Temporal takes payloads of 2 MB, and the rest is for the list of changes. */
const LARGEST_OUTLINE_MB = 1.8;

export type ActionsOf = (step: StepDecision) => StepAction[];

export function outlineOf(goal: Goal, decision: Decision, actionsOf: ActionsOf): RunOutline {
  const { steps, pruning, notUndone, deletesNamespace } = decision;
  const { keepObjects } = goal.options;
  const helpers = steps.filter(({ step, runs }) => runs && isHelper(step)).flatMap(({ step }) => step.objects);
  const leaving = keepObjects ? pruning : pruning.filter(leaves);
  const kept = pruning.filter((each) => (keepObjects || each.keptBecause) && !goesWithNamespace(each, goal, decision));
  return {
    revision: decision.revision,
    changed: decision.makesRevision,
    steps: steps.map((step) => stepOutlineOf(step, goal, actionsOf)),
    ...(helpers.length > 0 && { helpers: summaryOf(helpers) }),
    ...(leaving.length > 0 && { leaving: summaryOf(leaving.map(({ entry }) => entry)) }),
    deleted: keepObjects ? 0 : leaving.filter(({ keptBecause }) => !keptBecause).length,
    kept: kept.slice(0, MOST_LISTED).map(({ entry }) => labelOf(entry)),
    notUndone: notUndone.slice(0, MOST_LISTED),
    ...(deletesNamespace && { deletesNamespace: true }),
    ...(goal.index.items.size > LARGE_PLAN && { isLarge: true }),
    ...((!goal.index.plan.spec.outputs || goal.endsRelease) && { outputs: {} }),
    warnings: decision.warnings,
  };
}

/** Temporal would reject a larger outline after the lock is taken, and the run would try again for ever. */
export function sizeProblems(outline: RunOutline): Problem[] {
  const megabytes = Buffer.byteLength(JSON.stringify(outline)) / 2 ** 20;
  if (megabytes <= LARGEST_OUTLINE_MB) return [];
  const message =
    `the steps' names and needs take ${megabytes.toFixed(1)} MB of the workflow's history, and ${LARGEST_OUTLINE_MB} MB ` +
    'is the most; shorten the names, or let many steps need one step that needs the others';
  return [{ path: ['spec', 'steps'], message }];
}

export function goesWithNamespace({ entry }: PruneCandidate, { release }: Goal, decision: Decision): boolean {
  return decision.deletesNamespace && (isNamespace(entry) ? entry.name : entry.namespace) === release.namespace;
}

function stepOutlineOf(decision: StepDecision, { options }: Goal, actionsOf: ActionsOf): StepOutline {
  const { step, runs, asksApproval, mustCapture } = decision;
  const outline = {
    name: step.name,
    needs: step.needs,
    summary: stepSummary(step),
    ...(step.hook === 'pre-delete' && { precedesDeletion: true as const }),
  };
  if (!runs) return outline;
  const actions = actionsOf(decision);
  // A check goes on past its step's timeout, but then in a second activity. A step that waits for nothing else needs none.
  const checks = step.objects.length > 0 || step.waitFor ? [] : (step.checks ?? []);
  const work = {
    timeoutMs:
      toMilliseconds(step.timeout ?? options.timeout ?? DEFAULT_TIMEOUT) + Math.max(0, ...checks.map(longestMsOf)),
    ...(asksApproval && { approval: typeof step.approval === 'string' ? step.approval : '' }),
    actions,
    // During an upgrade, a worker of the first release may run the workflow. It reads these instead of `actions`.
    ...(isHelper(step) && { isHelper: true as const }),
    ...(actions.some(({ firstTry }) => firstTry?.isLarge) && { isLarge: true as const }),
    ...(mustCapture && { filesToCapture: step.capture?.paths.length }),
  };
  return { ...outline, work };
}

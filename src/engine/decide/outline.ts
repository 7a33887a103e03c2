import { groupBy } from '../../collections.js';
import { ownerOf } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import { labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../../protocol/workflows.js';
import type { RunOutline, StepAction, StepOutline } from '../contract.js';
import { isNamespace, stepSummary, summaryOf } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { longestMsOf } from '../model/tally.js';
import { withCrowds } from './crowds.js';
import type { Goal } from './goal.js';
import type { Decision } from './index.js';
import { leaves, type PruneCandidate } from './pruning.js';
import type { StepDecision } from './steps.js';

/** Keeps a result within Temporal's limit on payloads. */
const MOST_LISTED = 1000;
const LARGE_PLAN = 200;
/** Temporal takes payloads of 2 MB, and the rest is for the list of changes. */
const LARGEST_OUTLINE_MB = 1.8;

/** When an action runs: before a step's phases, in each of them, or after them. */
export type Moment = 'start' | 'phase' | 'end';
export type ActionsOf = (step: StepDecision, ...moments: Moment[]) => StepAction[];

export function outlineOf(goal: Goal, decision: Decision, actionsOf: ActionsOf): RunOutline {
  const { steps, pruning, notUndone, deletesNamespace } = decision;
  const { keepObjects } = goal.options;
  const helpers = steps.filter(({ step, runs }) => runs && isHelper(step)).flatMap(({ step }) => step.objects);
  const leaving = keepObjects ? pruning : pruning.filter(leaves);
  const kept = pruning.filter((each) => (keepObjects || each.keptBecause) && !goesWithNamespace(each, goal, decision));
  return {
    revision: decision.revision,
    changed: decision.makesRevision,
    steps: withCrowds(stepOutlinesOf(goal, decision, actionsOf)),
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

function stepOutlinesOf(goal: Goal, { steps, unknowns }: Decision, actionsOf: ActionsOf): StepOutline[] {
  const byStep = groupBy(steps, ({ step }) => ownerOf(step));
  return goal.index.sequences.flatMap(({ name, needs, phases }): StepOutline | [] => {
    const decisions = byStep.get(name) ?? [];
    const own = decisions.find(({ step }) => step.name === name);
    if (!own) return [];
    const outline = {
      ...workOutlineOf(own, goal, actionsOf(own, 'phase', 'end')),
      needs: [...new Set([...needs, ...(unknowns.waits.get(name) ?? [])])],
    };
    const approval = own.asksApproval && { approval: typeof own.step.approval === 'string' ? own.step.approval : '' };
    if (!own.hasPhases && !own.mustDecide && !goal.starting)
      return { ...outline, work: outline.work && { ...outline.work, ...approval } };

    const runs = decisions.some((each) => each.runs);
    const work = {
      timeoutMs: timeoutOf(own.step, goal),
      ...approval,
      actions: actionsOf(own, 'start'),
      lastActions: actionsOf(own, 'end'),
    };
    const inner = decisions.map((each, at) => ({
      ...workOutlineOf(each, goal, actionsOf(each, 'phase')),
      needs: phases[at]?.needs ?? [],
    }));
    return { ...outline, work: runs ? work : undefined, ...(!own.step.isPostponed && { phases: inner }) };
  });
}

function workOutlineOf({ step, runs }: StepDecision, goal: Goal, actions: StepAction[]): Omit<StepOutline, 'needs'> {
  return {
    name: step.name,
    summary: stepSummary(step),
    ...(step.hook === 'pre-delete' && { precedesDeletion: true }),
    ...(runs && { work: { timeoutMs: timeoutOf(step, goal), actions } }),
  };
}

/** A check goes on past its step's timeout, in a second activity. A step with only checks gets their time, and needs no second. */
function timeoutOf({ timeout, objects, waitFor, checks = [] }: Step, { options }: Goal): number {
  const checksMs = objects.length > 0 || waitFor ? 0 : Math.max(0, ...checks.map(longestMsOf));
  return toMilliseconds(timeout ?? options.timeout ?? DEFAULT_TIMEOUT) + checksMs;
}

import { groupBy } from '../../collections.js';
import { ownerOf } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import type { Problem } from '../../protocol/problems.js';
import { hasPods, judge } from '../../readiness/index.js';
import { hasLargerClaims } from '../model/claim-sizes.js';
import { isJob } from '../model/kinds.js';
import { isGate, isHelper, ruleFor, type PlanIndex } from '../model/plan-index.js';
import { isTask, ttlOf } from '../model/tasks.js';
import { compare, writes, type Baseline, type Change } from './compare.js';
import type { Goal } from './goal.js';
import { isEstablished, withUnfinishedMembers } from './members.js';
import { outputsOf } from './outputs.js';
import { hasOutgrown } from './shared-fields.js';
import type { DryRuns, Snapshot } from './snapshot.js';
import { isHook } from './tasks.js';

export interface ComparedStep {
  step: Step;
  changes: Change[];
  mustCapture: boolean;
  mustReadOutputs: boolean;
}

export interface StepDecision extends ComparedStep {
  /** Whether the step has anything to write or to wait for. */
  runs: boolean;
  asksApproval: boolean;
  runsChecks: boolean;
  /** It is decided again when it starts: it is undecided, or its chart has looked something up. */
  mustDecide: boolean;
  hasPhases: boolean;
  /** It has members already, so it is no first install. */
  rollsMembers: boolean;
}

export function compareSteps(steps: Step[], baseline: Baseline, snapshot: Snapshot, dryRuns: DryRuns): ComparedStep[] {
  const { index } = baseline;
  return steps.map((step) => ({
    step,
    changes: withUnfinishedMembers(compare(index.itemsOf(step), baseline, snapshot, dryRuns), snapshot).map(
      (change) => {
        const error = snapshot.unreadable.get(change.key);
        return error ? { ...change, action: 'update', note: `it cannot be read now: ${error.message}` } : change;
      },
    ),
    mustReadOutputs: outputsOf(index, step).some(({ id }) => !Object.hasOwn(index.outputs, id)),
    mustCapture: step.capture !== undefined && !snapshot.captures[step.name],
  }));
}

/** Whether a step is a reason to deploy. A helper serves other steps, so only a Job of its own makes it one. */
export function differs({ step, changes, mustCapture }: ComparedStep): boolean {
  if (isGate(step)) return false;
  const counts = ({ object }: Change): boolean => !isHook(step, object) && (!isHelper(step) || isJob(object));
  return mustCapture || changes.some((change) => writes(change) && counts(change));
}

/** The steps whose tasks run again because the release changes. An undecided step sets off none until it is decided. */
export function triggeredSteps(
  { index, restoresRevision, onlyRestarts, unknowns }: Goal,
  steps: ComparedStep[],
): Step[] {
  if (onlyRestarts) return [];
  const changed = steps.filter(
    (each) => !isHelper(each.step) && !unknowns.steps.has(ownerOf(each.step)) && differs(each),
  );
  const isAlways = (step: Step): boolean =>
    (step.onDestroy || step.run === 'always') &&
    (!restoresRevision || step.hook !== undefined) &&
    !index.step(ownerOf(step)).isPostponed;
  const always = steps.map(({ step }) => step).filter(isAlways);
  return [
    ...always,
    ...onChangeStepsAfter(
      index,
      changed.map(({ step }) => step),
    ),
  ];
}

/** The steps with `run: onChange` among these, and among all that need them. */
export function onChangeStepsAfter(index: PlanIndex, steps: Step[]): Step[] {
  return [...index.steps.values()].filter(
    (step) => step.run === 'onChange' && steps.some((each) => each === step || index.upstreamOf(step).has(each.name)),
  );
}

/**
 * Says which steps run. `proceeds` is false for a repeat, in which only what is not ready is waited for.
 * `pruned` names the steps that lose objects, and `gates` are those that are due.
 */
export function decideSteps(
  goal: Goal,
  snapshot: Snapshot,
  steps: ComparedStep[],
  { proceeds, pruned, gates }: { proceeds: boolean; pruned: ReadonlySet<string>; gates: Step[] },
): StepDecision[] {
  const wasApproved = goal.restoresRevision && goal.origin?.outcome === 'succeeded';
  const neededByChange = new Set<string>();
  const hasDependants = new Set(steps.flatMap(({ step }) => step.needs));
  const hasWork = ({ step, changes, mustCapture }: ComparedStep): boolean => {
    if (isGate(step)) return gates.includes(step);
    if (step.objects.length === 0 && !step.forEach)
      return proceeds && (neededByChange.has(step.name) || !hasDependants.has(step.name) || step.run === 'always');
    if (isHelper(step)) return proceeds && (step.capture ? mustCapture : !onlyRanJobs(changes));
    const due = proceeds ? changes : changes.filter(({ object }) => !isHook(step, object));
    return mustCapture || !due.every((change) => isSettled(change, snapshot));
  };
  // Backwards, since a step without objects runs only for the sake of later ones.
  const changing = new Set<string>();
  const decisions = steps.toReversed().map((compared) => {
    const { step, changes } = compared;
    const isUndecided = goal.unknowns.steps.has(ownerOf(step)) && !isGate(step);
    const losesObjects = pruned.has(step.members ? ownerOf(step) : step.name) && !isHelper(step);
    // A rollback is the way out of a failure, which the checks may go on seeing for a while.
    const runsChecks = proceeds && Boolean(goal.isNewInput) && step.checks !== undefined;
    const runs =
      isUndecided ||
      runsChecks ||
      hasWork(compared) ||
      compared.mustReadOutputs ||
      (losesObjects && Boolean(step.approval ?? step.members));
    const changesCluster = isUndecided || losesObjects || (runs && changes.some(writes));
    if (changesCluster) changing.add(ownerOf(step));
    if (changesCluster || neededByChange.has(step.name)) for (const need of step.needs) neededByChange.add(need);
    return { ...compared, runs, runsChecks };
  });

  // What holds a step back holds back all its phases, so it is decided for them together.
  const byStep = groupBy(decisions, ({ step }) => ownerOf(step));
  return decisions.reverse().map((decision) => {
    const { step } = decision;
    const phases = byStep.get(step.name) ?? [];
    const isEmpty = phases.every(({ changes }) => changes.length === 0);
    const looksUp = goal.isNewInput && proceeds && step.rendering?.lookups?.some(({ kind }) => kind);
    return {
      ...decision,
      asksApproval: Boolean(step.approval) && !wasApproved && (changing.has(step.name) || isEmpty),
      mustDecide: !goal.starting && (goal.unknowns.steps.has(step.name) || Boolean(looksUp)),
      hasPhases: phases.length > 1,
      rollsMembers: isEstablished(decision.changes, snapshot),
    };
  });
}

function onlyRanJobs(changes: Change[]): boolean {
  const running = changes.filter(({ object }) => hasPods(object));
  return running.length > 0 && running.every(({ action }) => action === 'done');
}

function isSettled(change: Change, { related, record }: Snapshot): boolean {
  const { action, key, step, object, live } = change;
  if (action === 'done') return !live || ttlOf(object) === undefined || ttlOf(live) !== undefined;
  // A task is not settled until its completion is on record.
  if (action !== 'none' || !live || isTask(change)) return false;
  // The run that wrote it ended before it had seen the effect.
  if (record.objects[key]?.isUnproven ?? record.objects[key]?.oldStatus) return false;
  return step.wait === false || judge(live, ruleFor(step, live), related.get(key)).state === 'ready';
}

/** Claims that keep their size, since they cannot shrink to what the Plan says. */
export function outgrownClaimWarnings(index: PlanIndex, changes: Change[]): Problem[] {
  return changes
    .filter(
      (change) =>
        writes(change) &&
        change.live &&
        (hasOutgrown(change.live, change.object) || hasLargerClaims(change.live, change.object)),
    )
    .map((change) =>
      index.problemWith(change, 'is larger than the Plan says, and keeps its size: a claim cannot shrink'),
    );
}

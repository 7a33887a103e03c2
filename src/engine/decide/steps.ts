import { inDependencyOrder } from '../../plan/graph.js';
import type { Step } from '../../plan/schema.js';
import { keyOf, labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { hasPods, judge } from '../../readiness/index.js';
import { ttlOf } from '../model/tasks.js';
import { isJob, rolls } from '../model/kinds.js';
import { isGate, isHelper, ruleFor, type PlanIndex } from '../model/plan-index.js';
import { configOf } from '../model/pod-spec.js';
import { compare, writes, type Baseline, type Change } from './compare.js';
import type { Goal } from './goal.js';
import { isHook } from './tasks.js';
import { restartsOnConfig } from './manifests.js';
import { outputsOf } from './outputs.js';
import { hasOutgrown } from './shared-fields.js';
import type { DryRuns, Snapshot } from './snapshot.js';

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
  /** Its chart is rendered again before it starts. */
  mustRender?: boolean;
}

/** In dependency order. */
export function compareSteps(baseline: Baseline, snapshot: Snapshot, dryRuns: DryRuns): ComparedStep[] {
  const { index } = baseline;
  return inDependencyOrder([...index.steps.values()]).map((step) => ({
    step,
    changes: compare(index.itemsOf(step), baseline, snapshot, dryRuns).map((change) => {
      const error = snapshot.unreadable.get(change.key);
      return error ? { ...change, action: 'update', note: `it cannot be read now: ${error.message}` } : change;
    }),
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

/** The steps whose Jobs run again because the release changes. */
export function triggeredSteps({ index, restoresRevision }: Goal, steps: ComparedStep[]): Step[] {
  const changed = new Set(steps.filter((each) => !isHelper(each.step) && differs(each)).map(({ step }) => step.name));
  return [...index.steps.values()].filter((step) => {
    if (step.onDestroy || step.run === 'always') return !restoresRevision || step.hook !== undefined;
    return step.run === 'onChange' && [step.name, ...index.upstreamOf(step)].some((name) => changed.has(name));
  });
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
  const decisions = steps.toReversed().map((compared) => {
    const { step, changes } = compared;
    const losesObjects = pruned.has(step.name) && !isHelper(step);
    // A rollback is the way out of a failure, which the checks may go on seeing for a while.
    const runsChecks = proceeds && Boolean(goal.isNewInput) && step.checks !== undefined;
    const runs =
      runsChecks || hasWork(compared) || compared.mustReadOutputs || (losesObjects && Boolean(step.approval));
    const changesCluster = losesObjects || (runs && changes.some(writes));
    if (changesCluster || neededByChange.has(step.name)) for (const need of step.needs) neededByChange.add(need);
    const asksApproval = Boolean(step.approval) && !wasApproved && (changesCluster || changes.length === 0);
    return { ...compared, runs, asksApproval, runsChecks };
  });
  return decisions.reverse();
}

function onlyRanJobs(changes: Change[]): boolean {
  const running = changes.filter(({ object }) => hasPods(object));
  return running.length > 0 && running.every(({ action }) => action === 'done');
}

function isSettled({ action, key, step, object, live }: Change, { related }: Snapshot): boolean {
  if (action === 'done') return !live || ttlOf(object) === undefined || ttlOf(live) !== undefined;
  // A Job is not settled until its completion is on record.
  if (action !== 'none' || !live || isJob(object)) return false;
  return step.wait === false || judge(live, ruleFor(step, live), related.get(key)).state === 'ready';
}

/** Claims that keep their size, since they cannot shrink to what the Plan says. */
export function outgrownClaimWarnings(index: PlanIndex, changes: Change[]): Problem[] {
  return changes
    .filter((change) => writes(change) && change.live && hasOutgrown(change.live, change.object))
    .map((change) =>
      index.problemWith(change, 'is larger than the Plan says, and keeps its size: a claim cannot shrink'),
    );
}

/** Workloads that will keep running with old configuration, because nothing makes it come before them. */
export function unorderedConfigWarnings(index: PlanIndex, changes: Change[]): Problem[] {
  const updated = new Set(changes.filter((each) => each.live && writes(each)).map(({ key }) => key));
  return (updated.size > 0 ? changes : [])
    .filter(({ object, step }) => rolls(object) && !isHelper(step))
    .flatMap((workload) =>
      configOf(workload.object).flatMap((ref) => {
        const config = updated.has(keyOf(ref)) && index.items.get(keyOf(ref));
        const step = config && restartsOnConfig(config.object) && config.step;
        if (!step || step === workload.step || index.upstreamOf(workload.step).has(step.name)) return [];
        const message = `is not restarted for the changed ${labelOf(ref)}, because its step does not need step ${step.name}`;
        return index.problemWith(workload, message);
      }),
    );
}

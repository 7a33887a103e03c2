import { upstreamOf } from '../../plan/graph.js';
import { isNamedIn, ownerOf, withSteps } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { StoredPlan } from '../../release/record.js';
import { rolls } from '../model/kinds.js';
import { isGate, isHelper } from '../model/plan-index.js';
import { writes } from './compare.js';
import type { Goal } from './goal.js';
import type { PruneCandidate } from './pruning.js';
import type { ComparedStep } from './steps.js';

type Workload = KubeObject<unknown, { readyReplicas?: number; numberReady?: number }>;

export const GATE_IS_SHUT = 'no step that needs it has begun. To update all the same, pass --skip-gates REASON';

/**
 * The gates before the workloads that a run may update or delete. One with no ready pod has nothing to lose, and may need
 * the fix.
 */
export function dueGates(
  { index, options, unknowns, starting }: Goal,
  steps: ComparedStep[],
  deleted: PruneCandidate[],
): Step[] {
  const gates = [...index.steps.values()].filter(isGate);
  if (gates.length === 0 || options.skipGates) return [];
  // A gate starts only if it was due.
  if (starting) return gates.filter((gate) => ownerOf(gate) === starting.step);
  const updated = steps
    .flatMap(({ changes }) => changes)
    .filter((each) => !isHelper(each.step) && (writes(each) || unknowns.steps.has(ownerOf(each.step))));
  const disturbed = [
    ...updated.filter(({ live }) => isServing(live)).map(({ step }) => step),
    ...deleted
      .filter(({ live }) => isServing(live))
      .map(({ entry }) => index.steps.get(entry.makesWayFor ?? entry.step)),
  ];
  // A step that has left the Plan may have been behind any gate.
  const isDue = (gate: Step): boolean =>
    isNamedIn(options.rerun, gate) || disturbed.some((step) => !step || index.upstreamOf(step).has(gate.name));
  return gates.filter(isDue);
}

/** A rollback to a Plan from before a gate asks that gate too, unless it needs steps of its own Plan. */
export function withGatesOf(later: StoredPlan, earlier: StoredPlan): StoredPlan {
  const { plan } = earlier;
  const gates = later.plan.spec.steps.filter((step) => isGate(step) && step.needs.length === 0);
  const names = gates.map(({ name }) => name);
  if (gates.length === 0 || plan.spec.steps.some((step) => isGate(step) || names.includes(step.name))) return earlier;
  const steps = plan.spec.steps.map((step) => {
    const upstream = upstreamOf(later.plan.spec.steps, step.name);
    return { ...step, needs: [...step.needs, ...names.filter((name) => upstream.has(name))] };
  });
  return {
    ...earlier,
    plan: withSteps(plan, [...gates, ...steps]),
    secrets: [...earlier.secrets, ...later.secrets],
    secretParameters: [earlier, later].flatMap(({ secretParameters = [] }) => secretParameters),
  };
}

export function isServing(live: KubeObject | undefined): boolean {
  const { readyReplicas, numberReady } = (live as Workload | undefined)?.status ?? {};
  return live !== undefined && rolls(live) && Boolean(readyReplicas ?? numberReady);
}

import { upstreamOf } from '../../plan/graph.js';
import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import { rolls } from '../model/kinds.js';
import { isGate, isHelper, type StoredPlan } from '../model/plan-index.js';
import { writes } from './compare.js';
import type { Goal } from './goal.js';
import type { PruneCandidate } from './pruning.js';
import { rendersAfter } from './rendering.js';
import { differs, type ComparedStep } from './steps.js';

type Workload = KubeObject<unknown, { readyReplicas?: number; numberReady?: number }>;

export const GATE_IS_SHUT = 'no step that needs it has begun. To update all the same, pass --skip-gates REASON';

/**
 * The gates before the workloads that a run may update or delete. One with no ready pod has nothing to lose, and may need
 * the fix.
 */
export function dueGates(
  { index, options, isNewInput }: Goal,
  steps: ComparedStep[],
  deleted: PruneCandidate[],
): Step[] {
  const gates = [...index.steps.values()].filter(isGate);
  if (gates.length === 0 || options.skipGates) return [];
  // The objects of a chart that is to be rendered again may yet change.
  const unrendered = rendersAfter(
    index,
    isNewInput ? steps.map((each) => ({ step: each.step, runs: differs(each) })) : [],
  ).links;
  const updated = steps
    .flatMap(({ changes }) => changes)
    .filter((each) => !isHelper(each.step) && (writes(each) || unrendered.has(each.step.name)));
  const disturbed = [
    ...updated.filter(({ live }) => isServing(live)).map(({ step }) => step),
    ...deleted
      .filter(({ live }) => isServing(live))
      .map(({ entry }) => index.steps.get(entry.makesWayFor ?? entry.step)),
  ];
  // A step that has left the Plan may have been behind any gate.
  const isDue = ({ name }: Step): boolean =>
    options.rerun?.includes(name) || disturbed.some((step) => !step || index.upstreamOf(step).has(name));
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
    plan: { ...plan, spec: { ...plan.spec, steps: [...gates, ...steps] } },
    secrets: [...earlier.secrets, ...later.secrets],
    secretParameters: [earlier, later].flatMap(({ secretParameters = [] }) => secretParameters),
  };
}

function isServing(live: KubeObject | undefined): boolean {
  const { readyReplicas, numberReady } = (live as Workload | undefined)?.status ?? {};
  return live !== undefined && rolls(live) && Boolean(readyReplicas ?? numberReady);
}

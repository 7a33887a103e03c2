import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import { rolls } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { writes, type Change } from './compare.js';
import type { Goal } from './goal.js';

type Workload = KubeObject<unknown, { readyReplicas?: number; numberReady?: number }>;

export const GATE_IS_SHUT = 'no step that needs it has begun. To update all the same, pass --skip-gates REASON';

/** A step whose Jobs say whether the workloads after it may be updated. It is never a reason to deploy. */
export function isGate({ run }: Step): boolean {
  return run === 'beforeUpdate';
}

/** The gates before the workloads that a run updates. One with no ready pod has nothing to lose, and may need the fix. */
export function dueGates({ index, options }: Goal, changes: Change[]): Step[] {
  const gates = [...index.steps.values()].filter(isGate);
  if (options.skipGates || gates.length === 0) return [];
  const updating = changes.filter((change) => !isHelper(change.step) && writes(change) && isServing(change.live));
  return gates.filter(({ name }) => updating.some(({ step }) => index.upstreamOf(step).has(name)));
}

function isServing(live: KubeObject | undefined): boolean {
  const { readyReplicas, numberReady } = (live as Workload | undefined)?.status ?? {};
  return live !== undefined && rolls(live) && Boolean(readyReplicas ?? numberReady);
}

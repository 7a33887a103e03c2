import { StepFailed } from '../../protocol/failures.js';
import { labelOf } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { STAGES } from '../../protocol/progress.js';
import { evaluate } from '../../readiness/index.js';
import { mapConcurrently } from '../concurrency.js';
import { safeFailure, safeOutputs } from '../exits.js';
import type { Masks } from '../model/mask.js';
import type { PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import { unlessNotServed } from './live.js';

export async function readOutputs(
  { kube, release }: ReleaseAccess,
  { plan }: PlanIndex,
  masks: Masks,
): Promise<Record<string, unknown>> {
  const outputs = await mapConcurrently(Object.entries(plan.spec.outputs ?? {}), async ([name, { from, value }]) => {
    const ref = { namespace: release.namespace, ...from };
    const failure = (why: string): StepFailed =>
      new StepFailed(
        safeFailure({ step: STAGES.outputs, object: labelOf(ref), cause: `output ${name}: ${why}` }, masks),
      );
    const object = await kube.get(ref).catch(unlessNotServed);
    if (!object) throw failure('the object does not exist');
    try {
      return [name, JSON.parse(JSON.stringify(evaluate(value, object))) as unknown] as const;
    } catch (error) {
      throw failure(messageOf(error));
    }
  });
  return safeOutputs(Object.fromEntries(outputs), masks);
}

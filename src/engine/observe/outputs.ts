import { labelOf } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { evaluate } from '../../readiness/index.js';
import { mapConcurrently } from '../concurrency.js';
import { ActionFailure } from '../model/errors.js';
import { unlessNotServed } from './live.js';
import { maskOf } from '../model/mask.js';
import type { PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';

export async function readOutputs(
  { kube, release }: ReleaseAccess,
  { plan, stored }: PlanIndex,
): Promise<Record<string, unknown>> {
  // Masking all that Secrets hold would spoil an output that has a port or a user's name in common with one.
  const mask = maskOf(stored.secretParameters ?? []);
  const outputs = await mapConcurrently(Object.entries(plan.spec.outputs ?? {}), async ([name, { from, value }]) => {
    const ref = { namespace: release.namespace, ...from };
    const failure = (why: string): ActionFailure =>
      new ActionFailure({ object: labelOf(ref), cause: `output ${name}: ${why}` });
    const object = await kube.get(ref).catch(unlessNotServed);
    if (!object) throw failure('the object does not exist');
    try {
      const masked = JSON.stringify(evaluate(value, object), (_key, each: unknown) =>
        typeof each === 'string' ? mask(each) : each,
      );
      return [name, JSON.parse(masked) as unknown] as const;
    } catch (error) {
      throw failure(messageOf(error));
    }
  });
  return Object.fromEntries(outputs);
}

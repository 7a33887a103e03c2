import { labelOf } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { evaluate } from '../../readiness/index.js';
import { mapConcurrently } from '../batches.js';
import { Failure } from '../errors.js';
import { unlessNotServed } from '../live.js';
import { maskOf } from '../mask.js';
import type { PlanIndex } from '../plan-index.js';
import type { Session } from '../session.js';

export async function readOutputs(
  { kube, release }: Session,
  { plan, stored }: PlanIndex,
): Promise<Record<string, unknown>> {
  // Masking all that Secrets hold would spoil an output that has a port or a user's name in common with one.
  const mask = maskOf(stored.secretParameters ?? []);
  const outputs = await mapConcurrently(Object.entries(plan.spec.outputs ?? {}), async ([name, { from, value }]) => {
    const ref = { namespace: release.namespace, ...from };
    const failure = (why: string): Failure => new Failure({ object: labelOf(ref), cause: `output ${name}: ${why}` });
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

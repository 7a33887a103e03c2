import { StepFailed } from '../../protocol/failures.js';
import { labelOf } from '../../protocol/objects.js';
import { STAGES } from '../../protocol/progress.js';
import { mapConcurrently } from '../concurrency.js';
import { usesMessage } from '../decide/outputs.js';
import { safeFailure, safeOutputs } from '../exits.js';
import type { Masks } from '../model/mask.js';
import type { PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import { readOutput } from './step-outputs.js';

export async function readOutputs(
  { kube, release, records }: ReleaseAccess,
  index: PlanIndex,
  masks: Masks,
): Promise<Record<string, unknown>> {
  const declared = Object.entries(index.plan.spec.outputs ?? {});
  const { jobs } = declared.some(([, output]) => usesMessage(output)) ? (await records.read()).record : { jobs: {} };
  const outputs = await mapConcurrently(declared, async ([name, { from, value }]) => {
    const ref = { namespace: release.namespace, ...from };
    const reading = await readOutput(kube, index, { jobs }, { from: ref, value });
    if ('value' in reading) return [name, reading.value] as const;
    throw new StepFailed(
      safeFailure({ step: STAGES.outputs, object: labelOf(ref), cause: `output ${name}: ${reading.cause}` }, masks),
    );
  });
  return safeOutputs(Object.fromEntries(outputs), masks);
}

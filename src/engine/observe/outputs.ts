import { asJson, mapConcurrently } from '../../collections.js';
import type { Kube } from '../../kube/kube.js';
import { bytesOf } from '../../plan/limits.js';
import type { OutputValues } from '../../plan/step-outputs.js';
import { StepFailed } from '../../protocol/failures.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { STAGES } from '../../protocol/progress.js';
import type { ReleaseRecord } from '../../release/record.js';
import { hookOutputKeyOf, outputExpressions, outputsOf, usesMessage, type StepOutput } from '../decide/outputs.js';
import { isJob } from '../model/kinds.js';
import { maskData } from '../model/mask.js';
import { isHelper, type PlanIndex } from '../model/plan-index.js';
import { safeFailure } from '../redaction.js';
import type { ReleaseAccess } from '../release-access.js';
import { isBackEndDown, unlessNotServed } from './live.js';
import { readMasks, readSecretValues } from './secrets.js';

/** A result is one of Temporal's payloads, which hold 2 MB, and a record is a Secret, which holds 1 MB. */
export const LARGEST_OUTPUTS = { ofPlan: 2 ** 20, ofSteps: 2 ** 19 };

/** The Plan's own outputs, masked. */
export async function readOutputs(access: ReleaseAccess, index: PlanIndex): Promise<Record<string, unknown>> {
  const { kube, release, records } = access;
  const declared = Object.entries(index.plan.spec.outputs ?? {});
  if (declared.length === 0) return {};
  const { record } = await records.read();
  const masks = await readMasks(access, index, record, await readSecretValues(access, index));
  const fail = (cause: string, object?: string): never => {
    throw new StepFailed(safeFailure({ step: STAGES.outputs, object, cause }, masks));
  };
  const outputs = await mapConcurrently(declared, async ([name, { from, value }]) => {
    const ref = { namespace: release.namespace, ...from };
    const reading = await readOutput(kube, index, record, { id: name, from: ref, value });
    return 'value' in reading
      ? ([name, reading.value] as const)
      : fail(`output ${name}: ${reading.cause}`, labelOf(ref));
  });
  if (bytesOf(outputs) > LARGEST_OUTPUTS.ofPlan) fail('the outputs are larger than the limit of 1 MB');
  return Object.fromEntries(outputs.map(([name, value]) => [name, maskData(value, masks.outputs)]));
}

type Pod = KubeObject<
  unknown,
  { phase?: string; containerStatuses?: { state?: { terminated?: { message?: string } } }[] }
>;

export type OutputReading = { value: unknown } | { cause: string };

/** The present value of each output of a Plan's steps that has one. */
export async function readStepOutputs(kube: Kube, index: PlanIndex, record: ReleaseRecord): Promise<OutputValues> {
  const values: OutputValues = {};
  const outputs = index.plan.spec.steps.flatMap((step) => outputsOf(index, step).map((output) => ({ step, output })));
  await mapConcurrently(outputs, async ({ step, output }) => {
    const source = index.items.get(keyOf(output.from));
    // A helper is gone between runs, and a destroy deletes the objects first. Their values are on record.
    const isOfHelper = source ? isHelper(source.step) : isHelper(step) && step.chart !== undefined;
    const isRecorded = !index.steps.has(step.name) || (isOfHelper && !usesMessage(output));
    const reading = isRecorded
      ? { value: record.outputs?.[output.id] }
      : await readOutput(kube, index, record, output).catch((error: unknown) => {
          if (!isBackEndDown(output.from, error)) throw error;
        });
    if (reading && 'value' in reading && reading.value !== undefined) values[output.id] = reading.value;
  });
  return values;
}

export async function readOutput(
  kube: Kube,
  index: PlanIndex,
  { jobs, hookOutputs = {} }: ReleaseRecord,
  output: StepOutput,
): Promise<OutputReading> {
  const { from, value } = output;
  const live = await kube.get(from).catch(unlessNotServed);
  const recorded = jobs[keyOf(from)]?.message;
  // A Job that has run may be gone, and its message is then all that is left of it.
  const planned = index.items.get(keyOf(from))?.object ?? {
    ...from,
    metadata: { name: from.name, namespace: from.namespace },
  };
  const self = live ?? (recorded === undefined ? undefined : planned);
  const without = (cause: string): OutputReading =>
    Object.hasOwn(hookOutputs, hookOutputKeyOf(output)) ? { value: hookOutputs[hookOutputKeyOf(output)] } : { cause };
  if (!self) return without('the object does not exist');
  const terminationMessage = usesMessage(output) ? (recorded ?? (await readTerminationMessage(kube, self))) : '';
  if (terminationMessage === undefined)
    return without('no pod of the Job has left a termination message; --rerun runs it again');
  try {
    return {
      value: asJson(outputExpressions.evaluate(value, { self, terminationMessage })),
    };
  } catch (error) {
    return { cause: messageOf(error) };
  }
}

/** Of the first container that left one, in a pod of the Job that succeeded. */
export async function readTerminationMessage(kube: Kube, job: KubeObject): Promise<string | undefined> {
  if (!isJob(job)) return undefined;
  const { namespace, uid } = job.metadata;
  const pods = await kube.list<Pod>({
    apiVersion: 'v1',
    kind: 'Pod',
    namespace,
    labelSelector: `controller-uid=${uid}`,
  });
  const statuses = pods.flatMap(({ status }) =>
    status?.phase === 'Succeeded' ? (status.containerStatuses ?? []) : [],
  );
  return statuses.map(({ state }) => state?.terminated?.message?.trimEnd()).find(Boolean);
}

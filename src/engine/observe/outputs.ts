import { mapConcurrently } from '../../collections.js';
import type { Kube } from '../../kube/kube.js';
import type { OutputValues } from '../../plan/step-outputs.js';
import { StepFailed } from '../../protocol/failures.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { STAGES } from '../../protocol/progress.js';
import type { ReleaseRecord } from '../../release/record.js';
import { outputExpressions, outputsOf, usesMessage, type StepOutput } from '../decide/outputs.js';
import { isJob } from '../model/kinds.js';
import type { Masks } from '../model/mask.js';
import { isHelper, type PlanIndex } from '../model/plan-index.js';
import { safeFailure, safeOutputs } from '../redaction.js';
import type { ReleaseAccess } from '../release-access.js';
import { isBackEndDown, unlessNotServed } from './live.js';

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

type Pod = KubeObject<
  unknown,
  { phase?: string; containerStatuses?: { state?: { terminated?: { message?: string } } }[] }
>;

export type Reading = { value: unknown } | { cause: string };

/** The present value of each output of a Plan's steps that has one. */
export async function readStepOutputs(kube: Kube, index: PlanIndex, record: ReleaseRecord): Promise<OutputValues> {
  const values: OutputValues = {};
  const outputs = index.plan.spec.steps.flatMap((step) => outputsOf(index, step).map((output) => ({ step, output })));
  await mapConcurrently(outputs, async ({ step, output }) => {
    const source = index.items.get(keyOf(output.from));
    // A helper is gone between runs, and a destroy deletes the objects first. Their values are on record.
    const isRecorded = !index.steps.has(step.name) || (source && isHelper(source.step) && !usesMessage(output));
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
  { jobs }: Pick<ReleaseRecord, 'jobs'>,
  output: Omit<StepOutput, 'id'>,
): Promise<Reading> {
  const { from, value } = output;
  const live = await kube.get(from).catch(unlessNotServed);
  const recorded = jobs[keyOf(from)]?.message;
  // A Job that has run may be gone, and its message is then all that is left of it.
  const self = live ?? (recorded === undefined ? undefined : index.items.get(keyOf(from))?.object);
  if (!self) return { cause: 'the object does not exist' };
  const terminationMessage = usesMessage(output) ? (recorded ?? (await readTerminationMessage(kube, self))) : '';
  if (terminationMessage === undefined)
    return { cause: 'no pod of the Job has left a termination message; --rerun runs it again' };
  try {
    return {
      value: JSON.parse(JSON.stringify(outputExpressions.evaluate(value, { self, terminationMessage }))) as unknown,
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

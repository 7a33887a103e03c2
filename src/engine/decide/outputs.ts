import { Expressions } from '../../cel/index.js';
import type { Output, Step } from '../../plan/schema.js';
import type { OutputValues } from '../../plan/step-outputs.js';
import { keyOf, type ObjectRef } from '../../protocol/objects.js';
import type { PlanIndex } from '../model/plan-index.js';
import { writes } from './compare.js';
import type { StepDecision } from './steps.js';

/** `terminationMessage` is what a Job's container left in its termination log. */
export const outputExpressions = new Expressions({ self: 'map', terminationMessage: 'string' });

export interface StepOutput {
  /** `STEP.NAME` */
  id: string;
  from: ObjectRef;
  value: string;
}

export function outputsOf(
  { plan }: PlanIndex,
  { name, namespace = plan.metadata.namespace, outputs = {} }: Step,
): StepOutput[] {
  return Object.entries(outputs).map(([key, { from, value }]) => ({
    id: `${name}.${key}`,
    from: { namespace, ...from },
    value,
  }));
}

export function usesMessage({ value }: Pick<Output, 'value'>): boolean {
  return /\bterminationMessage\b/.test(value);
}

/** Leaves out the outputs that a run's writes may change. They are read again when their steps are ready. */
export function settledOutputs(index: PlanIndex, steps: StepDecision[]): OutputValues {
  const written = steps.flatMap(({ runs, changes }) => (runs ? changes.filter(writes) : []));
  const [keys, changing] = [new Set(written.map(({ key }) => key)), new Set(written.map(({ step }) => step.name))];
  const unsettled = steps.flatMap(({ step }) =>
    outputsOf(index, step).flatMap(({ id, from, value }) => {
      const key = [keyOf(from), keyOf({ ...from, namespace: undefined })].find((each) => index.items.has(each));
      // The spec of an object of ours changes only if we write it. Anything else may follow from any write before it.
      const isOurSpec = key !== undefined && !/\bstatus\b/.test(value);
      const mayChange = isOurSpec
        ? keys.has(key)
        : [step.name, ...index.upstreamOf(step)].some((name) => changing.has(name));
      return mayChange ? [id] : [];
    }),
  );
  return Object.fromEntries(Object.entries(index.outputs).filter(([id]) => !unsettled.includes(id)));
}

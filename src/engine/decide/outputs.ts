import { Expressions } from '../../cel/expressions.js';
import type { Output, Step } from '../../plan/schema.js';
import { keyOf, type ObjectRef } from '../../protocol/objects.js';
import type { PlanIndex } from '../model/plan-index.js';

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

export function hookOutputKeyOf({ id, from }: StepOutput): string {
  return `${id} ${keyOf(from)}`;
}

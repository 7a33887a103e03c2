import type { KubeObject } from '../protocol/objects.js';
import { safeName } from './names.js';
import { substitute } from './parameters.js';
import type { Plan, Step } from './schema.js';

/** Leaves room in a 63-character name for what the user puts around it. */
const EACH_NAME_LENGTH = 30;

/** Repeats the objects of each `forEach` step, once for each value that its label has among the nodes. */
export function fanOut(plan: Plan, nodes: KubeObject[]): Plan {
  const expand = (step: Step): Step => {
    const label = step.forEach?.nodeLabel;
    if (label === undefined) return step;
    const values = [...new Set(nodes.flatMap((node) => node.metadata.labels?.[label] ?? []))].sort();
    const objects = values.flatMap((value) => {
      const each = new Map(Object.entries({ value, name: safeName(value, EACH_NAME_LENGTH) }));
      return substitute(step.objects, each, { scope: 'each' });
    });
    return { ...step, objects };
  };
  return { ...plan, spec: { ...plan.spec, steps: plan.spec.steps.map(expand) } };
}

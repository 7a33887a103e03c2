import type { KubeObject } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { safeName } from './names.js';
import { substitute } from './parameters.js';
import type { Plan, Step } from './schema.js';
import { bytesOf, SizeLimit } from './size.js';
import { suggestion } from './suggest.js';
import { MAX_OBJECTS, TOO_MANY } from './yaml/limits.js';

/** Leaves room in a 63-character name for what the user puts around it. */
const EACH_NAME_LENGTH = 30;

/** Repeats the objects of each `forEach` step, once for each value that its label has among the nodes. */
export function fanOut(plan: Plan, nodes: KubeObject[]): Plan {
  if (!plan.spec.steps.some((step) => step.forEach)) return plan;
  const limit = new SizeLimit(bytesOf(plan));
  let count = plan.spec.steps.reduce((sum, step) => sum + (step.forEach ? 0 : step.objects.length), 0);

  const expand = (step: Step, index: number): Step => {
    const label = step.forEach?.nodeLabel;
    if (label === undefined) return step;
    const values = [...new Set(nodes.flatMap((node) => node.metadata.labels?.[label] ?? []))].sort();
    const path = ['spec', 'steps', index, 'forEach'];
    count += values.length * step.objects.length;
    if (count > MAX_OBJECTS) throw new InvalidInput([{ path, message: `with forEach expanded, ${TOO_MANY}` }]);
    limit.add((values.length - 1) * bytesOf(step.objects), path);

    const inStep = { add: (bytes: number) => limit.add(bytes, path) };
    const objects = values.flatMap((value) => {
      const each = new Map(Object.entries({ value, name: safeName(value, EACH_NAME_LENGTH) }));
      return substitute(step.objects, each, { scope: 'each', limit: inStep });
    });
    return { ...step, objects };
  };
  return { ...plan, spec: { ...plan.spec, steps: plan.spec.steps.map(expand) } };
}

/** The last such node may have left, or the label may be misspelt. */
export function unknownLabelsIn(plan: Plan, nodes: KubeObject[]): Problem[] {
  const labels = new Set(nodes.flatMap((node) => Object.keys(node.metadata.labels ?? {})));
  return plan.spec.steps.flatMap(({ forEach }, index) => {
    if (!forEach || labels.has(forEach.nodeLabel)) return [];
    const message = `no node has the label "${forEach.nodeLabel}", so the step has no objects${suggestion(forEach.nodeLabel, labels)}`;
    return [{ path: ['spec', 'steps', index, 'forEach', 'nodeLabel'], message }];
  });
}

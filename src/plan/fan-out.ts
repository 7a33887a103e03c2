import type { KubeObject } from '../protocol/objects.js';
import { located, refuse, type Problem } from '../protocol/problems.js';
import { bytesOf, MAX_OBJECTS, SizeLimit, TOO_MANY } from './limits.js';
import { safeName } from './names.js';
import { substitute, type ParameterValue } from './parameters.js';
import { mapObjects, objectsOf } from './phases.js';
import type { Plan, Step } from './schema.js';
import { suggestion } from './suggest.js';
import { stepPath } from './validate.js';

/** Leaves room in a 63-character name for what the user puts around it. */
const EACH_NAME_LENGTH = 30;
const EACH_FIELDS = ['value', 'name'];

/** Repeats the objects of each `forEach` step, once for each item, or each value that its label has among the nodes. */
export function fanOut(plan: Plan, nodes: KubeObject[]): Plan {
  if (!plan.spec.steps.some((step) => step.forEach)) return plan;
  const limit = new SizeLimit(bytesOf(plan));
  let count = plan.spec.steps.reduce((sum, step) => sum + (step.forEach ? 0 : step.objects.length), 0);

  const expand = (step: Step, index: number): Step => {
    if (!step.forEach) return step;
    const { nodeLabel: label = '', items } = step.forEach;
    const values = items ?? [...new Set(nodes.flatMap((node) => node.metadata.labels?.[label] ?? []))].sort();
    const path = [...stepPath(step, index), 'forEach'];
    count += values.length * objectsOf(step).length;
    if (count > MAX_OBJECTS) refuse(`with forEach expanded, ${TOO_MANY}`, path);
    limit.add((values.length - 1) * bytesOf(objectsOf(step)), path);
    const inStep = { add: (bytes: number) => limit.add(bytes, path) };
    const each = values.map((value) => ({
      value,
      name: safeName(typeof value === 'object' ? value.name : String(value), EACH_NAME_LENGTH),
    }));
    const repeated = (objects: KubeObject[]): KubeObject[] =>
      each.flatMap((item) => {
        try {
          return withItem(objects, item, inStep);
        } catch (error) {
          throw located(error, ({ message }) => ({
            path,
            message: items ? `in item ${item.name}, ${message}` : message,
          }));
        }
      });
    return { ...mapObjects(step, repeated), ...(step.chart && { chart: { ...step.chart, each } }) };
  };
  return { ...plan, spec: { ...plan.spec, steps: plan.spec.steps.map(expand) } };
}

export function withItem<T>(data: T, item: Record<string, ParameterValue>, limit?: Pick<SizeLimit, 'add'>): T {
  return substitute(data, new Map(Object.entries(item)), { scope: 'each', limit, fit: (value) => value });
}

/** The last such node may have left. But if the label looks misspelt, going on would prune every copy. */
export function unknownLabelsIn(plan: Plan, nodes: KubeObject[]): Problem[] {
  const labels = new Set(nodes.flatMap((node) => Object.keys(node.metadata.labels ?? {})));
  return plan.spec.steps.flatMap((step, index) => {
    const { forEach } = step;
    if (!forEach?.nodeLabel || labels.has(forEach.nodeLabel)) return [];
    const [what, hint] = [`no node has the label "${forEach.nodeLabel}"`, suggestion(forEach.nodeLabel, labels)];
    const path = [...stepPath(step, index), 'forEach', 'nodeLabel'];
    return hint ? refuse(what + hint, path) : [{ path, message: `${what}, so the step has no objects` }];
  });
}

export function unknownPlaceholdersIn({ spec }: Plan): Problem[] {
  return spec.steps.flatMap((step, index) => {
    const found = step.forEach ? [...JSON.stringify(step.objects).matchAll(/(?<!\$)\$\{each\.([\w-]+)/g)] : [];
    const unknown = new Set(found.map(([, name = '']) => name).filter((name) => !EACH_FIELDS.includes(name)));
    return [...unknown].map((name) => ({
      path: [...stepPath(step, index), 'forEach'],
      message: `an item has no "${name}"${suggestion(name, EACH_FIELDS)}`,
    }));
  });
}

import { MASKED, maskOf } from '../engine/index.js';
import { isSecret } from '../plan/late-values.js';
import type { Plan } from '../plan/schema.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';

/** A Plan to show, without what was decrypted for it. A chart may encode a value at will, so every Secret is hidden. */
export function concealed(plan: Plan, decrypted: string[]): Plan {
  const names = plan.spec.steps.flatMap(({ objects }) => objects.map(({ metadata }) => metadata.name));
  const mask = maskOf(decrypted, names);
  const exact = new Set(decrypted);

  const hide = (value: unknown, hidesAll = false): unknown => {
    if (Array.isArray(value)) return value.map((item) => hide(item));
    if (isMapping(value))
      return Object.fromEntries(Object.entries(value).map(([key, part]) => [mask(key), hide(part, hidesAll)]));
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    if (hidesAll || exact.has(String(value))) return MASKED;
    return typeof value === 'string' ? mask(value) : value;
  };
  const conceal = (object: KubeObject): KubeObject => {
    const { apiVersion, kind, metadata, ...content } = object;
    const { name, namespace, ...marks } = metadata;
    const fields = Object.entries(content).map(([key, value]): [string, unknown] => [
      key,
      hide(value, isSecret(object) && (key === 'data' || key === 'stringData')),
    ]);
    return { apiVersion, kind, metadata: { ...metadata, ...(hide(marks) as object) }, ...Object.fromEntries(fields) };
  };
  const steps = plan.spec.steps.map((step) => ({ ...step, objects: step.objects.map(conceal) }));
  return { ...plan, spec: { ...plan.spec, steps } };
}

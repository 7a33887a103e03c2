import { lateValuesOf } from './late-values.js';
import type { Plan } from './schema.js';

/** The fields of a stored Plan that a worker of record format 1 acts on. It would pass over any other in silence. */
const FORMAT_1 = {
  spec: ['parameters', 'steps', 'outputs', 'fixed'],
  step: `name description needs namespace objects forEach temporary onDestroy capture run approval waitFor wait
    readiness timeout grace rollout replace protect`.split(/\s+/),
  forEach: ['nodeLabel'],
  capture: ['from', 'container', 'paths'],
  captured: ['step', 'path', 'variables', 'settings', 'separator'],
  secretKeyRef: ['name', 'key'],
};

/** The oldest record format whose workers deploy this Plan as it is meant. */
export function formatOf({ spec }: Plan): 1 | 2 {
  const fits = (value: object = {}, known: string[]): boolean =>
    Object.entries(value).every(([field, set]) => set === undefined || known.includes(field));
  const lateValues = spec.steps.flatMap(({ objects }) => objects.flatMap(lateValuesOf)).map(([, value]) => value);
  const captured = lateValues.flatMap((value) => ('captured' in value ? [value.captured] : []));
  const references = [...lateValues, ...captured.flatMap(({ settings = {} }) => Object.values(settings))];
  const isOld =
    fits(spec, FORMAT_1.spec) &&
    spec.steps.every(
      (step) =>
        fits(step, FORMAT_1.step) && fits(step.forEach, FORMAT_1.forEach) && fits(step.capture, FORMAT_1.capture),
    ) &&
    captured.every((file) => fits(file, FORMAT_1.captured)) &&
    references.every(
      (it) => typeof it === 'string' || !('secretKeyRef' in it) || fits(it.secretKeyRef, FORMAT_1.secretKeyRef),
    );
  return isOld ? 1 : 2;
}

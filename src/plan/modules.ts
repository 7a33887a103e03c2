import { mapValues } from '../collections.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import type { Path, Problem } from '../protocol/problems.js';
import { lateValuesOf, withValues } from './late-values.js';
import { mapObjects } from './phases.js';
import type { PlanSpec, Step } from './schema.js';
import { seenFromParent } from './step-outputs.js';

const MODULE_FIELDS = ['name', 'description', 'needs', 'namespace', 'when', 'plan', 'params', 'objects', 'writtenAt'];

/** A Plan's spec, with each of its modules replaced by that module's steps. */
export interface Composition {
  spec: PlanSpec;
  /** The steps whose `when` is false. */
  skipped: string[];
  warnings: Problem[];
}

export function moduleProblems(step: Step): Problem[] {
  if (step.plan === undefined)
    return step.params ? [{ path: ['params'], message: 'only a step with "plan" takes params' }] : [];
  const others = Object.keys(step).filter(
    (field) => !MODULE_FIELDS.includes(field) || (field === 'objects' && step.objects.length > 0),
  );
  return others.map((field) => ({
    path: [field],
    message: 'a module has no such field; set it on a step in the module, or on a step of its own',
  }));
}

/** What a module adds to its parent: its steps, as `NAME.*`, and then one named after it, which has its outputs. */
export function embed(parent: Step, module: Composition, namespace: string | undefined): Composition {
  const prefixed = (name: string): string => `${parent.name}.${name}`;
  const placed = <Ref extends { namespace?: string }>(ref: Ref): Ref => (namespace ? { namespace, ...ref } : ref);
  const within = (path: Path = []): Path => [...(parent.writtenAt ?? []), 'plan', ...path];
  const declaring = new Set([
    ...module.skipped,
    ...module.spec.steps.flatMap(({ name, outputs }) => (outputs ? [name] : [])),
  ]);
  const { steps: own, outputs, fixed } = seenFromParent(module.spec, parent.name, declaring);

  const steps = own.map((step): Step => ({
    ...placed(mapObjects(step, (objects) => objects.map((object) => withLateValues(object, prefixed, placed)))),
    name: prefixed(step.name),
    writtenAt: within(step.writtenAt),
    needs: step.needs.length > 0 || step.onDestroy ? step.needs.map(prefixed) : parent.needs,
  }));
  const awaited = steps.filter(({ onDestroy }) => !onDestroy).map(({ name }) => name);
  const { name, description } = parent;
  const end: Step = {
    name,
    description,
    namespace,
    needs: awaited.length > 0 ? awaited : parent.needs,
    objects: [],
    outputs,
    endsModule: true,
    writtenAt: within(['spec']),
  };
  return {
    spec: {
      steps: [...steps, end],
      fixed: fixed?.map((value) => ({
        ...value,
        name: prefixed(value.name),
        ...(value.after && { after: placed(value.after) }),
      })),
    },
    skipped: module.skipped.map(prefixed),
    warnings: module.warnings.map((warning) => ({ ...warning, path: within(warning.path) })),
  };
}

/** In a module, captured files come from its own steps, and Secrets from its own namespace. */
function withLateValues(
  object: KubeObject,
  prefixed: (step: string) => string,
  placed: (ref: object) => object,
): KubeObject {
  const moved = (value: unknown): unknown => {
    if (!isMapping(value)) return value;
    if (isMapping(value.secretKeyRef)) return { secretKeyRef: placed(value.secretKeyRef) };
    if (!isMapping(value.captured)) return value;
    const { step, settings } = value.captured;
    const inSettings = isMapping(settings) && {
      settings: mapValues(settings, (each) => moved(each)),
    };
    return { captured: { ...value.captured, step: prefixed(String(step)), ...inSettings } };
  };
  return withValues(
    object,
    lateValuesOf(object).map(([key, value]) => [key, moved(value)]),
  );
}

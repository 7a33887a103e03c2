import { dirname, resolve } from 'node:path';
import { mapValues } from '../collections.js';
import { hasOrderMarks, withFixedNames } from '../helm/annotations.js';
import { MAX_MODULE_DEPTH } from '../plan/limits.js';
import { pathIn } from '../plan/merging.js';
import { givenKeyIn, type ParameterValues } from '../plan/parameters.js';
import { locating, refusal, within, type Sourced } from '../plan/sourced.js';
import { seenFromModule } from '../plan/step-outputs.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, refuseAny, type Locate, type Problem } from '../protocol/problems.js';
import { withChart } from './charts.js';
import { pathFrom, readPath, type Found } from './files.js';
import { kustomize } from './kustomize/index.js';
import { Parameters } from './parameters.js';
import type { Reader } from './reader.js';

// The client only gathers: it puts into each step what the step names. Nothing here depends on a cluster.

export type Fields = Record<string, unknown>;

export interface StepContext {
  reader: Reader;
  parameters: Parameters;
  /** What the Plan's paths are relative to. */
  baseDir: string;
  planFile?: string;
  /** The absolute paths of the Plan and of the modules that the step is in, outermost first. */
  within: (string | undefined)[];
}

/** A step on its way into the Plan. Its objects are kept apart, since each has an origin of its own. */
export interface Draft {
  fields: Fields;
  objects: Sourced[];
  locate: Locate;
}

interface Gathered extends Sourced<KubeObject> {
  usedUp?: ParameterValues;
}

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';
const hasSources = (step: Fields): boolean =>
  ['files', 'kustomize', 'chart', 'plan'].some((field) => step[field] !== undefined);

/** Puts the files, kustomizations, charts and modules of a Plan's steps into it. */
export async function gatherPlan(
  plan: Sourced<KubeObject>,
  given: Omit<StepContext, 'parameters'>,
  params: Record<string, unknown> | undefined,
): Promise<Gathered> {
  const { spec } = plan.value;
  if (!isMapping(spec) || !Array.isArray(spec.steps) || !spec.steps.every(isMapping)) return plan;
  const { steps } = spec;
  locating(plan.locate, () => given.reader.limit.addSteps(steps.length));
  const parameters = steps.some(hasSources)
    ? locating(plan.locate, () => new Parameters(spec.parameters, params, { isModule: given.within.length > 1 }))
    : new Parameters({});

  const [drafts, problems]: [Draft[], Problem[]] = [[], []];
  for (const [index, value] of steps.entries()) {
    try {
      drafts.push(
        await gatherStep({ value, locate: within(plan.locate, 'spec', 'steps', index) }, { ...given, parameters }),
      );
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      problems.push(...error.problems);
      if (given.reader.isPastLimits) break;
    }
  }
  refuseAny(problems);
  return {
    value: { ...plan.value, spec: { ...spec, steps: drafts.map(stepOf) } },
    locate: locatorOf(drafts, plan.locate),
    usedUp: parameters.usedUp,
  };
}

/** Writes the values that were used up into their declarations, so that others are refused instead of half applied. */
export function withUsedUp({ value, locate, usedUp }: Gathered): Sourced<KubeObject> {
  if (!usedUp?.size) return { value, locate };
  const spec = value.spec as { parameters: Record<string, object> };
  const parameters = mapValues(spec.parameters, (declared, name) =>
    usedUp.has(name) ? { ...declared, gatheredWith: usedUp.get(name) } : declared,
  );
  return { value: { ...value, spec: { ...spec, parameters } }, locate };
}

async function gatherStep(step: Sourced<Fields>, context: StepContext): Promise<Draft> {
  const { name, needs, when, outputs, plan, chart } = step.value;
  // What a step that is left out names need not exist.
  if (hasSources(step.value) && !context.parameters.holds(when, within(step.locate, 'when'))) {
    const fields = {
      name,
      when,
      wasLeftOut: true,
      ...(needs !== undefined && { needs }),
      ...(outputs !== undefined && { outputs }),
    };
    return { fields, objects: [], locate: step.locate };
  }
  const draft = await withFiles(step, context);
  if (plan !== undefined) return withModule(draft, context);
  return chart === undefined ? draft : withChart(draft, context);
}

/** Moves a step's `objects`, `files` and `kustomize` into a draft. What is malformed stays, for validation to name. */
async function withFiles({ value, locate }: Sourced<Fields>, context: StepContext): Promise<Draft> {
  const { reader, parameters, baseDir, planFile } = context;
  const fields = { ...value };
  if (fields.objects !== undefined && !Array.isArray(fields.objects)) return { fields, objects: [], locate };
  const inline = (fields.objects ?? []) as unknown[];
  const groups = [
    reader.objectsIn(inline.map((object, index) => ({ value: object, locate: within(locate, 'objects', index) }))),
  ];

  const files = parameters.fill(fields.files, within(locate, 'files'));
  if (Array.isArray(files) && files.every(isText)) {
    const found: Found[] = [];
    for (const [index, path] of files.entries())
      found.push(
        ...(await readPath(reader, parameters, pathFrom(baseDir, path), within(locate, 'files', index), planFile)),
      );
    groups.push(found.flatMap(({ objects }) => objects));
    delete fields.files;
  }
  const folder = parameters.fill(fields.kustomize, within(locate, 'kustomize'));
  if (isText(folder)) {
    groups.push(await kustomize(reader, parameters, pathFrom(baseDir, folder), within(locate, 'kustomize')));
    delete fields.kustomize;
  }
  const draft = { fields, objects: groups.flat(), locate };
  return groups.length > 1 && fields.chart === undefined ? ofManifests(draft) : draft;
}

/** Marks a step whose manifests the engine must look at: they have hooks or sync waves, or there are none. */
export function ofManifests({ fields, objects, locate }: Draft): Draft {
  const values = objects.map(({ value }) => value);
  if (values.length > 0 && !values.some(hasOrderMarks)) return { fields, objects, locate };
  const named = withFixedNames(values);
  return {
    fields: { ...fields, fromManifests: true },
    objects: objects.map((each, at) => ({ ...each, value: named[at] })),
    locate,
  };
}

async function withModule(draft: Draft, context: StepContext): Promise<Draft> {
  const { fields, locate } = draft;
  const { parameters, reader, within: outer } = context;
  const at = within(locate, 'plan');
  const path =
    typeof fields.plan === 'string' ? pathFrom(context.baseDir, String(parameters.fill(fields.plan, at))) : undefined;
  const [module, ...others] = path ? await reader.file(path, at) : [{ value: fields.plan, locate: at }];
  if (!isMapping(module?.value) || others.length > 0)
    throw refusal(at, "must hold one Plan, or one blueprint's resource");

  const file = path && resolve(path);
  if (file && outer.includes(file))
    throw refusal(
      at,
      `these modules include each other: ${[...outer.slice(outer.indexOf(file)), file].filter(Boolean).join(' → ')}`,
    );
  if (outer.length > MAX_MODULE_DEPTH) throw refusal(at, `modules are nested more than ${MAX_MODULE_DEPTH} deep`);

  const params = seenFromModule(parameters.fillForModule(fields.params, within(locate, 'params')));
  const given = isMapping(params) ? params : {};
  const inCallerOrModule: Locate = (problem) => {
    const key = givenKeyIn(problem, given);
    return key ? locate({ ...problem, path: ['params', key] }) : module.locate(problem);
  };
  const inner = { ...context, ...(path && { baseDir: dirname(path), planFile: path }), within: [...outer, file] };
  const gathered =
    module.value.kind === 'Plan'
      ? await gatherPlan({ value: module.value as KubeObject, locate: inCallerOrModule }, inner, given)
      : (module as Gathered);
  // What the module has used up is used up here too.
  const written = isMapping(fields.params) ? Object.entries(fields.params) : undefined;
  for (const name of gathered.usedUp?.keys() ?? [])
    parameters.useUp(written?.filter(([key]) => pathIn(key)[0] === name) ?? fields.params);
  return {
    ...draft,
    fields: { ...fields, plan: gathered.value },
    locate: (problem) =>
      problem.path?.[0] === 'plan' ? gathered.locate({ ...problem, path: problem.path.slice(1) }) : locate(problem),
  };
}

export function stepOf({ fields, objects }: Draft): Fields {
  const hasObjects = objects.length > 0 || Array.isArray(fields.objects);
  return hasObjects ? { ...fields, objects: objects.map(({ value }) => value) } : fields;
}

/** Locates problems in a Plan that was made of these drafts, and leaves those outside its steps to `otherwise`. */
export function locatorOf(drafts: Draft[], otherwise: Locate): Locate {
  return (problem) => {
    const [spec, steps, stepIndex, ...inStep] = problem.path ?? [];
    const draft = spec === 'spec' && steps === 'steps' ? drafts[Number(stepIndex)] : undefined;
    if (!draft) return otherwise(problem);
    const [field, objectIndex, ...inObject] = inStep;
    const object = field === 'objects' ? draft.objects[Number(objectIndex)] : undefined;
    return object ? object.locate({ ...problem, path: inObject }) : draft.locate({ ...problem, path: inStep });
  };
}

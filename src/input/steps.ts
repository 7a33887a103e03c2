import { dirname, resolve } from 'node:path';
import { expand } from '../helm/index.js';
import { MAX_MODULE_DEPTH } from '../plan/modules.js';
import { givenKeyIn } from '../plan/parameters.js';
import { locating, refusal, within, type Locator, type Sourced } from '../plan/sourced.js';
import { seenFromModule } from '../plan/step-outputs.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { pathFrom, readPath } from './files.js';
import { kustomize } from './kustomize/index.js';
import type { ClusterAccess } from './load.js';
import { Parameters } from './parameters.js';
import type { Reader } from './reader.js';

export type Fields = Record<string, unknown>;

export interface StepContext {
  reader: Reader;
  parameters: Parameters;
  /** What the Plan's paths are relative to. */
  baseDir: string;
  planFile?: string;
  release: { name: string; namespace: string };
  /** For steps that name none: the release's, or their module's. */
  namespace: string;
  /** The absolute path of the outermost Plan. */
  rootFile?: string;
  /** The modules that the step is in, outermost first. */
  within?: { name: string; file?: string }[];
  cluster?: ClusterAccess;
}

/** A step on its way into the Plan. Its objects are kept apart, since each has an origin of its own. */
export interface Draft {
  fields: Fields;
  objects: Sourced[];
  locate: Locator;
  /** Its objects come from manifests, which may carry the annotations of Helm or Argo CD. */
  hasManifests?: boolean;
}

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** Moves a step's `objects`, `files` and `kustomize` into a draft. What is malformed stays, for validation to name. */
export async function draftOf({ value, locate }: Sourced<Fields>, context: StepContext): Promise<Draft> {
  const { reader, parameters, baseDir } = context;
  const fields = { ...value };
  if (fields.objects !== undefined && !Array.isArray(fields.objects)) return { fields, objects: [], locate };

  const inline = (fields.objects ?? []) as unknown[];
  const groups = [
    reader.objectsIn(inline.map((object, index) => ({ value: object, locate: within(locate, 'objects', index) }))),
  ];

  const files = parameters.fill(fields.files, within(locate, 'files'));
  if (Array.isArray(files) && files.every(isText)) {
    const found: Sourced[][] = [];
    for (const [index, path] of files.entries()) {
      const read = await readPath(
        reader,
        parameters,
        pathFrom(baseDir, path),
        within(locate, 'files', index),
        context.planFile,
      );
      found.push(read.flatMap(({ objects }) => objects));
    }
    groups.push(found.flat());
    delete fields.files;
  }

  const folder = parameters.fill(fields.kustomize, within(locate, 'kustomize'));
  if (isText(folder)) {
    groups.push(await kustomize(reader, parameters, pathFrom(baseDir, folder), within(locate, 'kustomize')));
    delete fields.kustomize;
  }
  const draft = { fields, objects: groups.flat(), locate, hasManifests: groups.length > 1 };
  return draft.hasManifests && draft.objects.length === 0 && fields.chart === undefined
    ? emptied(draft, reader)
    : draft;
}

/** A step whose sources came out empty counts as absent, unless it has more to do. */
export function emptied(draft: Draft, reader: Reader): Draft {
  const { chart, ...fields } = draft.fields;
  reader.warnings.push(draft.locate({ message: 'this step comes out with no objects' }));
  const hasMore = ['approval', 'waitFor', 'outputs', 'checks'].some((field) => fields[field]);
  return { ...draft, fields: hasMore ? fields : { ...fields, when: false } };
}

export function hasSources(step: unknown): boolean {
  return isMapping(step) && ['files', 'kustomize', 'chart', 'plan'].some((field) => step[field] !== undefined);
}

export function stepOf({ fields, objects }: Draft): Fields {
  const hasObjects = objects.length > 0 || Array.isArray(fields.objects);
  return hasObjects ? { ...fields, objects: objects.map(({ value }) => value) } : fields;
}

/** Locates problems in a Plan that was made of these drafts, and leaves those outside its steps to `otherwise`. */
export function locatorOf(drafts: Draft[], otherwise: Locator): Locator {
  return (problem) => {
    const [spec, steps, stepIndex, ...inStep] = problem.path ?? [];
    const draft = spec === 'spec' && steps === 'steps' ? drafts[Number(stepIndex)] : undefined;
    if (!draft) return otherwise(problem);
    const [field, objectIndex, ...inObject] = inStep;
    const object = field === 'objects' ? draft.objects[Number(objectIndex)] : undefined;
    return object ? object.locate({ ...problem, path: inObject }) : draft.locate({ ...problem, path: inStep });
  };
}

/** Turns the files, kustomizations, charts and modules of a Plan's steps into what a worker can take. */
export const resolvePlan: ResolvePlan = async (plan: Sourced<KubeObject>, given) => {
  const { spec } = plan.value;
  if (!isMapping(spec) || !Array.isArray(spec.steps) || !spec.steps.every(isMapping)) return plan;

  const parameters = spec.steps.some(hasSources)
    ? locating(
        plan.locate,
        () => new Parameters(spec.parameters, given.params, { isModule: given.within !== undefined }),
      )
    : new Parameters({});
  const context = { ...given, parameters };

  let drafts: Draft[] = [];
  const problems: Problem[] = [];
  for (const [index, value] of spec.steps.entries()) {
    try {
      drafts.push(await resolveStep({ value, locate: within(plan.locate, 'spec', 'steps', index) }, context));
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      problems.push(...error.problems);
      if (given.reader.isPastLimits) break;
    }
  }
  if (problems.length > 0) throw new InvalidInput(problems);

  drafts = await expand(drafts, context);
  return {
    value: { ...plan.value, spec: { ...spec, steps: drafts.map(stepOf) } },
    locate: locatorOf(drafts, plan.locate),
  };
};

async function resolveStep(step: Sourced<Fields>, context: StepContext): Promise<Draft> {
  const { name, needs, when, outputs, plan } = step.value;
  // What a step that is left out names need not exist.
  if (hasSources(step.value) && !context.parameters.holds(when, within(step.locate, 'when')))
    return {
      fields: { name, when: false, ...(needs !== undefined && { needs }), ...(outputs !== undefined && { outputs }) },
      objects: [],
      locate: step.locate,
    };
  const draft = await draftOf(step, context);
  return plan === undefined ? draft : withModule(draft, context, resolvePlan);
}

export type ResolvePlan = (
  plan: Sourced<KubeObject>,
  context: Omit<StepContext, 'parameters'> & { params?: Record<string, unknown> },
) => Promise<Sourced<KubeObject>>;

/** Puts the module that a step names into the step, with its own files, charts and modules resolved. */
export async function withModule(draft: Draft, context: StepContext, resolvePlan: ResolvePlan): Promise<Draft> {
  const { fields, locate } = draft;
  const { parameters, reader, within: outer = [] } = context;
  const at = within(locate, 'plan');
  const path =
    typeof fields.plan === 'string' ? pathFrom(context.baseDir, String(parameters.fill(fields.plan, at))) : undefined;
  const [module, ...others] = path ? await reader.file(path, at) : [{ value: fields.plan, locate: at }];
  if (!isMapping(module?.value) || others.length > 0)
    throw refusal(at, "must hold one Plan, or one blueprint's resource");

  const file = path && resolve(path);
  const files = [context.rootFile, ...outer.map((each) => each.file)].filter((each) => each !== undefined);
  if (file && files.includes(file))
    throw refusal(at, `these modules include each other: ${[...files.slice(files.indexOf(file)), file].join(' → ')}`);
  if (outer.length >= MAX_MODULE_DEPTH) throw refusal(at, `modules are nested more than ${MAX_MODULE_DEPTH} deep`);

  const { name, namespace = context.namespace } = parameters.fill(
    { name: fields.name, namespace: fields.namespace },
    locate,
  );
  const params = seenFromModule(parameters.fillForModule(fields.params, within(locate, 'params')));
  const given = isMapping(params) ? params : {};
  const inCallerOrModule: Locator = (problem) => {
    const key = givenKeyIn(problem, given);
    return key ? locate({ ...problem, path: ['params', key] }) : module.locate(problem);
  };
  const resolved =
    module.value.kind === 'Plan'
      ? await resolvePlan(
          { value: module.value as KubeObject, locate: inCallerOrModule },
          {
            ...context,
            ...(path && { baseDir: dirname(path), planFile: path }),
            namespace: String(namespace),
            within: [...outer, { name: String(name), file }],
            params: given,
          },
        )
      : module;
  return {
    ...draft,
    fields: { ...fields, plan: resolved.value },
    locate: (problem) =>
      problem.path?.[0] === 'plan' ? resolved.locate({ ...problem, path: problem.path.slice(1) }) : locate(problem),
  };
}

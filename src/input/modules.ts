import { dirname, resolve } from 'node:path';
import { MAX_MODULE_DEPTH } from '../plan/modules.js';
import { givenKeyIn } from '../plan/parameters.js';
import { seenFromModule } from '../plan/step-outputs.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { pathFrom } from './files.js';
import { refusal, within, type Locator, type Sourced } from './sourced.js';
import type { Draft, StepContext } from './steps.js';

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

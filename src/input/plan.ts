import { isMapping, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { expand } from './helm/index.js';
import { withModule, type ResolvePlan } from './modules.js';
import { Parameters } from './parameters.js';
import { locating, within, type Sourced } from './sourced.js';
import { draftOf, hasSources, locatorOf, stepOf, type Draft, type Fields, type StepContext } from './steps.js';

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

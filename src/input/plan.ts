import { isMapping, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { expand } from './helm/index.js';
import { Parameters } from './parameters.js';
import { locating, within, type Sourced } from './sourced.js';
import { draftOf, hasSources, locatorOf, stepOf, type Draft, type StepContext } from './steps.js';

type Context = Omit<StepContext, 'parameters' | 'release'> & { params?: Record<string, unknown> };

/** Turns the files, kustomizations and charts of a Plan's steps into objects. */
export async function resolvePlan(plan: Sourced<KubeObject>, given: Context): Promise<Sourced<KubeObject>> {
  const { spec, metadata } = plan.value;
  if (!isMapping(spec) || !Array.isArray(spec.steps) || !spec.steps.every(isMapping)) return plan;

  const parameters = spec.steps.some(hasSources)
    ? locating(plan.locate, () => new Parameters(spec.parameters, given.params))
    : new Parameters({});
  const context = { ...given, parameters, release: { name: metadata.name, namespace: metadata.namespace ?? '' } };

  let drafts: Draft[] = [];
  const problems: Problem[] = [];
  for (const [index, value] of spec.steps.entries()) {
    try {
      drafts.push(await draftOf({ value, locate: within(plan.locate, 'spec', 'steps', index) }, context));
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
}

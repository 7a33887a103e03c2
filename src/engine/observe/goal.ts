import { KindNotServed } from '../../kube/errors.js';
import type { Blueprint } from '../../plan/blueprint.js';
import { chartsIn } from '../../plan/charts.js';
import { readResource } from '../../plan/compile.js';
import type { Plan } from '../../plan/schema.js';
import { groupKindOf, type KubeObject } from '../../protocol/objects.js';
import { InvalidInput } from '../../protocol/problems.js';
import type { Verb } from '../../protocol/workflows.js';
import type { RunRequest } from '../contract.js';
import { parametersOf } from '../decide/record.js';
import { expressionProblems } from '../decide/expressions.js';
import { withGatesOf } from '../decide/gates.js';
import { rollbackTarget, VERB_RULES, replacingSteps, type Goal, type Source } from '../decide/goal.js';
import { kindsDefinedIn, place, typeOf, type Discovered } from '../decide/placement.js';
import type { Snapshot } from '../decide/snapshot.js';
import { emptyPlan, PlanIndex, type StoredPlan } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import { isStoredInput, unwrap } from '../request.js';
import { readFacts } from './cluster.js';
import { isBackEndDown } from './live.js';

type Target = Pick<Goal, 'index' | 'source' | 'params' | 'origin' | 'warnings'>;
/** The release's record, with the revisions of other runs. */
type Known = Pick<Snapshot, 'record' | 'history'>;
type Reader = (access: ReleaseAccess, request: RunRequest, known: Known, all: Blueprint[]) => Promise<Target>;

const READERS: Record<Verb, Reader> = { deploy: compiledInput, rollback: earlierRevision, destroy: onDestroySteps };

/** Reads the Plan that a request stands for. The verbs differ here, and in `VERB_RULES`. */
export async function readGoal(...args: Parameters<Reader>): Promise<Goal> {
  const [, { verb, release, options }] = args;
  return { ...VERB_RULES[verb], release, options, ...(await READERS[verb](...args)) };
}

async function compiledInput(
  access: ReleaseAccess,
  { input, options }: RunRequest,
  { record }: Known,
  blueprints: Blueprint[],
): Promise<Target> {
  const digest = isStoredInput(input) ? input.digest : undefined;
  const given = digest ? await access.store.get<Source>(digest) : { resource: unwrap(input).resource };
  const source = { ...given, params: { ...given.params, ...options.params } };
  const reading = readResource(source.resource, blueprints, source.params);
  const facts = await readFacts(access, reading.queries);
  const compiled = reading.compile(facts);
  const problems = expressionProblems(compiled.plan);
  if (problems.length > 0) throw new InvalidInput(problems);

  const { plan, warnings } = place(
    compiled.plan,
    await discover(access, compiled.plan),
    compiled.handwritten,
    Object.values(record.objects),
  );
  const { kind } = source.resource as { kind: string };
  const secrets = [...reading.secrets, ...compiled.secrets];
  return {
    index: new PlanIndex(
      { plan, kind, facts, secrets, secretParameters: reading.secretParameters },
      compiled.handwritten,
    ),
    source: digest && !options.params ? digest : source,
    params: parametersOf(source, secrets),
    warnings: [...compiled.warnings, ...warnings],
  };
}

async function earlierRevision(
  access: ReleaseAccess,
  request: RunRequest,
  { record, history }: Known,
): Promise<Target> {
  const origin = rollbackTarget(request, history);
  const stored = await access.store.get<StoredPlan>(origin.plan);
  if (chartsIn(stored.plan).some(({ source }) => source?.isRequired))
    throw new InvalidInput([
      { message: `cannot roll back to revision ${origin.number}: it ended before its charts were rendered` },
    ]);
  const undone = history.filter(({ number }) => number > origin.number);
  const later = await Promise.all(undone.map(({ plan }) => access.store.find<StoredPlan>(plan)));
  const present = later[undone.findLastIndex(({ outcome }) => outcome === 'succeeded')];
  const gated = present ? withGatesOf(present, stored) : stored;
  const { plan, warnings } = place(
    gated.plan,
    await discover(access, gated.plan),
    false,
    Object.values(record.objects),
  );
  const replacing = replacingSteps(
    later.filter((each) => each !== undefined),
    plan,
  );
  return {
    index: new PlanIndex({ ...gated, plan }, false, { verb: 'rollback', replacing }),
    source: origin.source,
    origin,
    warnings,
  };
}

async function onDestroySteps(access: ReleaseAccess, { options }: RunRequest, { history }: Known): Promise<Target> {
  const origin = options.keepObjects ? undefined : history.at(-1);
  const stored = origin && (await access.store.find<StoredPlan>(origin.plan));
  const message = 'the last Plan is missing from the store, so any onDestroy steps that it had will not run';
  return {
    index: new PlanIndex(stored ? withoutSkipped(stored, options) : emptyPlan(access.release), false, {
      verb: 'destroy',
    }),
    origin,
    warnings: origin && !stored ? [{ message }] : [],
  };
}

function withoutSkipped(stored: StoredPlan, { skipHooks }: RunRequest['options']): StoredPlan {
  const { plan } = stored;
  return skipHooks
    ? { ...stored, plan: { ...plan, spec: { ...plan.spec, steps: plan.spec.steps.filter(({ hook }) => !hook) } } }
    : stored;
}

export async function discover({ worker }: ReleaseAccess, plan: Plan): Promise<Map<string, Discovered>> {
  const defined = kindsDefinedIn(plan);
  const objects = plan.spec.steps.flatMap((step) => step.objects).filter((each) => !defined.has(groupKindOf(each)));
  const lookUp = async ([type, object]: [string, KubeObject]): Promise<[string, Discovered]> => {
    try {
      return [type, await worker.resource(object)];
    } catch (error) {
      if (isBackEndDown(object, error)) return [type, { message: error.message }];
      if (error instanceof KindNotServed) return [type, error];
      throw error;
    }
  };
  return new Map(await Promise.all([...new Map(objects.map((each) => [typeOf(each), each]))].map(lookUp)));
}

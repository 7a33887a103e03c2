import { ignoring, KindNotServed } from '../../kube/errors.js';
import type { Blueprint } from '../../plan/blueprint.js';
import { envelopeOf, readResource } from '../../plan/compile.js';
import { secretValuesOf } from '../../plan/late-values.js';
import { withOverrides } from '../../plan/overrides.js';
import { objectsIn, withSteps } from '../../plan/phases.js';
import type { Phase, Plan, Step } from '../../plan/schema.js';
import { hasReference, type OutputValues } from '../../plan/step-outputs.js';
import { idleRulesIn, type PlaceOf } from '../../plan/validate.js';
import { groupKindOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { refuse, refuseAny } from '../../protocol/problems.js';
import { releaseLabel, type Verb } from '../../protocol/workflows.js';
import { RECORD_FORMAT, type ReleaseRecord, type StoredPlan } from '../../release/record.js';
import type { Abilities, Renderer, RunContext, RunRequest } from '../contract.js';
import { expressionProblems } from '../decide/expressions.js';
import { withGatesOf } from '../decide/gates.js';
import { replacingSteps, rollbackTarget, VERB_RULES, type Goal, type Source } from '../decide/goal.js';
import { withMembersOf, withSizesKept } from '../decide/members.js';
import { kindsDefinedIn, place, typeOf, type Discovered } from '../decide/placement.js';
import { parametersOf } from '../decide/record.js';
import type { Snapshot } from '../decide/snapshot.js';
import { NO_UNKNOWNS, type Unknowns } from '../decide/unknowns.js';
import { CLAIM, isStatefulSet } from '../model/kinds.js';
import { emptyPlan, isGate, PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import { isStoredInput, unwrap } from '../request.js';
import { readFacts } from './cluster.js';
import { isBackEndDown, listIn, readLive } from './live.js';
import { readStepOutputs } from './outputs.js';
import { findPlan, readPlan, withRenderings } from './plans.js';
import { PlanRenderer } from './render.js';

/** The release's record, with the revisions of other runs. */
export type Known = Pick<Snapshot, 'record' | 'history'>;

/** A Plan to bring about, before its charts are rendered. */
interface Target extends Pick<Goal, 'source' | 'params' | 'version' | 'origin' | 'warnings'> {
  stored: StoredPlan;
  /** As the user wrote it, if paths into it mean something to them. */
  written?: Plan;
  replacing?: string[];
  /** The steps to render. A rollback has none: it writes what was stored. */
  renders?: (step: Step) => boolean;
}

type TargetReader = (
  access: ReleaseAccess,
  request: RunRequest,
  known: Known,
  blueprints: Blueprint[],
) => Promise<Target>;

const READERS: Record<Verb, TargetReader> = {
  deploy: compiledInput,
  rollback: earlierRevision,
  restart: presentRevision,
  destroy: lastRevision,
};

/** Reads the Plan that a request stands for. It returns a way to get the goal, given what has turned out to be unknown. */
export async function readGoal(
  access: ReleaseAccess,
  request: RunRequest,
  known: Known,
  { blueprints, renderer }: Abilities,
): Promise<(unknowns: Unknowns) => Promise<Goal>> {
  const { verb, release, options } = request;
  const { stored, written, replacing, renders, ...target } = await READERS[verb](access, request, known, blueprints);
  const rendering = new PlanRenderer(renderer, written, {
    access,
    history: known.history,
    alsoDelete: options.alsoDelete,
  });
  const { placeOf } = rendering;
  const indexOf = (plan: Plan, outputs?: OutputValues): PlanIndex => {
    const secrets = [...new Set([...stored.secrets, ...(plan === given.plan ? [] : secretValuesOf(plan))])];
    return new PlanIndex({ ...stored, plan, secrets }, { occasion: verb, replacing, placeOf, outputs });
  };
  // A destroy is never refused for the sake of its onDestroy steps.
  const given =
    verb === 'destroy' ? { plan: stored.plan, warnings: [] } : await placed(access, stored.plan, known.record, placeOf);
  const present = await readStepOutputs(access.kube, indexOf(given.plan), known.record);

  return async (unknowns) => {
    const outputs = Object.fromEntries(Object.entries(present).filter(([id]) => !unknowns.outputs.has(id)));
    // An onDestroy step's chart gets the outputs of the day when it runs.
    const forLater = given.plan.spec.steps.filter(
      ({ onDestroy, chart }) =>
        verb === 'deploy' && onDestroy && hasReference(JSON.stringify([chart?.values, chart?.valuesOfFiles])),
    );
    const postponed = new Set([...unknowns.postponed, ...forLater.map(({ name }) => name)]);
    const rendered = await rendering.render(given.plan, {
      outputs,
      postponed,
      isWanted: (step) => renders?.(step) ?? false,
    });
    const { plan, warnings } =
      rendered.plan === given.plan ? given : await placed(access, rendered.plan, known.record, placeOf);
    const idle = plan.spec.steps.some(({ isPostponed }) => isPostponed) ? [] : idleRulesIn(plan, placeOf);
    return {
      ...VERB_RULES[verb],
      ...target,
      release,
      options,
      index: indexOf(plan, outputs),
      unknowns,
      failures: rendered.failures,
      warnings: [...target.warnings, ...rendered.warnings, ...warnings, ...idle],
    };
  };
}

/** The goal of a run, for deciding one step as it starts. With `renders`, that step's chart is rendered first. */
export async function readStepGoal(
  access: ReleaseAccess,
  { index, context, step, renders }: { index: PlanIndex; context: RunContext; step: string; renders: boolean },
  { record, history }: Known,
  renderer: Renderer,
): Promise<Goal> {
  const request = { outputs: index.outputs, isWanted: ({ name }: Step) => renders && name === step, isAgain: true };
  const release = { access, history, alsoDelete: record.deciding?.options?.alsoDelete };
  const { plan, warnings, failures } = await new PlanRenderer(renderer, undefined, release).render(
    index.stored.plan,
    request,
  );
  const final = renders
    ? (await placed(access, plan, record)).plan.spec.steps.find(({ name }) => name === step)
    : undefined;
  const stored =
    final && withRenderings(index.stored, [{ step: final, secrets: secretValuesOf(withSteps(plan, [final])) }]);
  const { rollbackTo, restarts } = record.revisions.find(({ run }) => run.runId === context.runId) ?? {};
  return {
    ...VERB_RULES[context.verb],
    release: context.release,
    options: record.deciding?.options ?? {},
    index: stored ? new PlanIndex(stored, { ...index.options, outputs: index.outputs }) : index,
    origin: restarts ? history.at(-1) : history.find(({ number }) => number === rollbackTo),
    unknowns: NO_UNKNOWNS,
    failures,
    warnings,
    starting: { step, isRendered: index.step(step).chart !== undefined },
  };
}

async function compiledInput(
  access: ReleaseAccess,
  { input, options, release }: RunRequest,
  { history }: Known,
  blueprints: Blueprint[],
): Promise<Target> {
  const present = history.at(-1)?.number;
  if (options.from !== undefined && options.from !== present)
    refuse(`${releaseLabel(release)} is no longer at revision ${options.from}, so nothing was deployed`);

  const digest = isStoredInput(input) ? input.digest : undefined;
  const given = digest ? await access.store.get<Source>(digest) : { resource: unwrap(input).resource };
  const source = { ...given, params: withOverrides(given.params, options.params) };
  const reading = readResource(source.resource, blueprints, source.params);
  const facts = await readFacts(access, reading.queries);
  const { plan, handwritten, warnings, ...compiled } = reading.compile(facts);
  refuseAny(expressionProblems(plan));
  const { kind, metadata } = envelopeOf(source.resource);
  const secrets = [...reading.secrets, ...compiled.secrets];
  return {
    stored: { format: RECORD_FORMAT, plan, kind, facts, secrets, secretParameters: reading.secretParameters },
    written: handwritten ? plan : undefined,
    source: digest && !options.params ? digest : source,
    params: parametersOf(source, secrets),
    version: metadata.version,
    warnings,
    renders: () => true,
  };
}

async function earlierRevision(
  { kube, store }: ReleaseAccess,
  request: RunRequest,
  { record, history }: Known,
): Promise<Target> {
  const origin = rollbackTarget(request, history);
  const stored = await readPlan(store, origin);
  const isUnrendered = (step: Step): boolean => Boolean(step.isPostponed) && !step.onDestroy;
  if (stored.plan.spec.steps.some((step) => isUnrendered(step) && !isGate(step)))
    refuse(`cannot roll back to revision ${origin.number}: it ended before its charts were rendered`);
  // A gate that was not due has not been rendered, and is asked as it last was.
  const steps = stored.plan.spec.steps.map((step) => (isUnrendered(step) ? { ...step, isPostponed: undefined } : step));
  const earlier = { ...stored, plan: withSteps(stored.plan, steps) };

  const undone = history.filter(({ number }) => number > origin.number);
  const found = await Promise.all(undone.map((revision) => findPlan(store, revision)));
  const present = found[undone.findLastIndex(({ outcome }) => outcome === 'succeeded')];
  const later = found.filter((each) => each !== undefined);
  const gated = withMembersOf(later, present ? withGatesOf(present, earlier) : earlier);

  const sets = request.options.automatic ? objectsIn(gated.plan).filter(isStatefulSet) : [];
  const [live, claims = []] = await Promise.all([
    readLive(kube, sets.map(refOf)),
    listIn(kube, CLAIM, sets).catch(ignoring(403)),
  ]);
  const { plan, warnings } = withSizesKept(gated.plan, { live, claims, entries: record.objects });
  return {
    stored: { ...gated, plan },
    replacing: replacingSteps(later, plan),
    source: origin.source,
    origin,
    warnings,
  };
}

function presentRevision(access: ReleaseAccess, request: RunRequest, known: Known): Promise<Target> {
  const cannot = (why: string): never => refuse(`cannot restart ${releaseLabel(request.release)}: ${why}`);
  const { number, outcome } = known.history.at(-1) ?? cannot('there is no such release');
  if (outcome !== 'succeeded') cannot(`revision ${number} has not succeeded; deploy or roll back first`);
  return earlierRevision(access, { ...request, options: { revision: number } }, known);
}

/** A destroy runs the last revision's `onDestroy` steps and delete hooks. */
async function lastRevision(
  { store, release }: ReleaseAccess,
  { options }: RunRequest,
  { history }: Known,
): Promise<Target> {
  const origin = options.keepObjects || options.undo ? undefined : history.at(-1);
  const found = origin && (await findPlan(store, origin));
  const { plan, ...stored } = found ?? emptyPlan(release);
  const isRun = ({ hook }: Phase): boolean => !options.skipHooks || !hook;
  const steps = plan.spec.steps.map((step) => (step.phases ? { ...step, phases: step.phases.filter(isRun) } : step));
  const message = 'the last Plan is missing from the store, so any onDestroy steps that it had will not run';
  return {
    stored: { ...stored, plan: withSteps(plan, steps) },
    origin,
    warnings: origin && !found ? [{ message }] : [],
    renders: ({ onDestroy, isPostponed }) => Boolean(onDestroy && isPostponed),
  };
}

/** Gives each object the namespace that its kind calls for. */
async function placed(
  { worker }: ReleaseAccess,
  plan: Plan,
  record: ReleaseRecord,
  placeOf?: PlaceOf,
): Promise<ReturnType<typeof place>> {
  const defined = kindsDefinedIn(plan);
  const objects = objectsIn(plan).filter((each) => !defined.has(groupKindOf(each)));
  const lookUp = async ([type, object]: [string, KubeObject]): Promise<[string, Discovered]> => {
    try {
      return [type, await worker.discovery.resource(object)];
    } catch (error) {
      if (isBackEndDown(object, error)) return [type, { message: error.message }];
      if (error instanceof KindNotServed) return [type, error];
      throw error;
    }
  };
  const discovered = await Promise.all([...new Map(objects.map((each) => [typeOf(each), each]))].map(lookUp));
  return place(plan, new Map(discovered), placeOf, Object.values(record.objects));
}

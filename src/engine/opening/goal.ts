import type { Blueprint } from '../../plan/blueprint.js';
import { readResource } from '../../plan/compile.js';
import { PLAN_API_VERSION, type Plan, type Step } from '../../plan/schema.js';
import { InvalidInput } from '../../protocol/problems.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { lastGood, type Revision } from '../../release/record.js';
import type { Order } from '../contract.js';
import { PlanIndex, type StoredPlan } from '../plan-index.js';
import type { Session } from '../session.js';
import { expressionProblems } from './expressions.js';
import { readFacts } from './facts.js';
import { isStoredInput, unwrap } from './order.js';
import { place } from './placement.js';

/** What a user asked for, in their own words. */
export interface Source {
  resource: unknown;
  params?: Record<string, unknown>;
}

/** The state that a run is to bring about. */
export interface Goal {
  index: PlanIndex;
  /** The source, or its store digest if it is there already. */
  source: Source | string;
  /** The revision whose Plan and captured files are used again. */
  origin?: Revision;
  isHandwritten: boolean;
}

export function goalOf(session: Session, order: Order, revisions: Revision[], blueprints: Blueprint[]): Promise<Goal> {
  if (order.verb === 'deploy') return deployGoal(session, order, blueprints);
  return order.verb === 'rollback' ? rollbackGoal(session, order, revisions) : destroyGoal(session, order, revisions);
}

async function deployGoal(session: Session, { input, options }: Order, blueprints: Blueprint[]): Promise<Goal> {
  const stored = isStoredInput(input) ? input.digest : undefined;
  const given = stored ? await session.store.get<Source>(stored) : { resource: unwrap(input).resource };
  const source = { ...given, params: { ...given.params, ...options.params } };
  const reading = readResource(source.resource, blueprints, source.params);
  const facts = await readFacts(session, reading.queries);
  const { plan, warnings, handwritten, secrets } = reading.compile(facts);
  const problems = expressionProblems(plan);
  if (problems.length > 0) throw new InvalidInput(problems);
  for (const warning of warnings) session.warn(warning);

  const { kind } = source.resource as { kind: string };
  const placed = {
    plan: await place(session, plan, handwritten),
    kind,
    facts,
    secrets: [...reading.secrets, ...secrets],
    secretParameters: reading.secretParameters,
  };
  return {
    index: new PlanIndex(placed, handwritten),
    source: stored && !options.params ? stored : source,
    isHandwritten: handwritten,
  };
}

async function rollbackGoal(session: Session, { release, options }: Order, revisions: Revision[]): Promise<Goal> {
  const refuse = (why: string): never => {
    throw new InvalidInput([{ message: `cannot roll back ${releaseLabel(release)}: ${why}` }]);
  };
  const present = revisions.at(-1) ?? refuse('there is no such release');
  if (options.from !== undefined && options.from !== present.number)
    refuse(`revision ${present.number} has been deployed since`);
  const origin =
    options.revision === undefined
      ? (lastGood(revisions.slice(0, -1)) ?? refuse(`no revision before ${present.number} succeeded`))
      : (revisions.find(({ number }) => number === options.revision) ??
        refuse(`it has no revision ${options.revision}, only ${revisions.map(({ number }) => number).join(', ')}`));
  const stored = await session.store.get<StoredPlan>(origin.plan);
  const later = await Promise.all(
    revisions.filter(({ number }) => number > origin.number).map(({ plan }) => session.store.get<StoredPlan>(plan)),
  );
  const plan = await place(session, withReplacementsOf(later, stored.plan), false);
  return { index: new PlanIndex({ ...stored, plan }), source: origin.source, origin, isHandwritten: false };
}

/** What was allowed to be replaced on the way here may be replaced on the way back. */
function withReplacementsOf(later: StoredPlan[], plan: Plan): Plan {
  const namesIn = ({ name, objects }: Step): string[] => [
    name,
    ...objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
  ];
  const allowed = new Set(
    later.flatMap((each) => each.plan.spec.steps.filter(({ replace }) => replace).flatMap(namesIn)),
  );
  const steps = plan.spec.steps.map((step) =>
    namesIn(step).some((name) => allowed.has(name)) ? { ...step, replace: true } : step,
  );
  return { ...plan, spec: { ...plan.spec, steps } };
}

async function destroyGoal(session: Session, { release, options }: Order, revisions: Revision[]): Promise<Goal> {
  const origin = options.keepObjects ? undefined : revisions.at(-1);
  const stored = await (origin && session.store.get<StoredPlan>(origin.plan))?.catch((error: unknown) => {
    if (!(error instanceof InvalidInput)) throw error;
    session.warn({
      message: 'the last Plan is missing from the store, so any onDestroy steps that it had will not run',
    });
  });
  return {
    index: new PlanIndex(stored ?? emptyPlan(release), false, { onDestroy: true }),
    source: '',
    origin,
    isHandwritten: false,
  };
}

export function emptyPlan(release: Order['release']): StoredPlan {
  const plan: Plan = { apiVersion: PLAN_API_VERSION, kind: 'Plan', metadata: { ...release }, spec: { steps: [] } };
  return { plan, kind: 'Plan', facts: {}, secrets: [] };
}

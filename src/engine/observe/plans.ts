import { mapConcurrently } from '../../collections.js';
import { withSteps, type Occasion } from '../../plan/phases.js';
import type { Plan } from '../../plan/schema.js';
import { unlessRefused } from '../../protocol/problems.js';
import {
  lastGood,
  type ReleaseRecord,
  type Revision,
  type StoredPlan,
  type StoredRendering,
} from '../../release/record.js';
import { Store } from '../../release/store.js';
import { upgradePlan } from '../../release/upgrade.js';
import type { Past } from '../contract.js';
import { PlanIndex } from '../model/plan-index.js';

type Stored = Pick<Revision, 'plan' | 'renderings'>;

/** A revision's Plan, with the charts that were rendered while it ran. */
export async function readPlan(store: Store, { plan, renderings = {} }: Stored): Promise<StoredPlan> {
  const [stored, rendered] = await Promise.all([
    store.get<StoredPlan>(plan),
    readRenderings(store, Object.values(renderings)),
  ]);
  return withRenderings(upgradePlan(stored), rendered);
}

/** Like `readPlan`, for a Plan that the caller can do without. */
export function findPlan(store: Store, revision: Stored): Promise<StoredPlan | undefined> {
  return readPlan(store, revision).catch(unlessRefused);
}

/** A revision's graph, with the outputs as they were last read. */
export async function readIndex(
  store: Store,
  { outputs = {} }: ReleaseRecord,
  revision: Revision,
  occasion?: Occasion,
): Promise<PlanIndex> {
  return new PlanIndex(await readPlan(store, revision), { outputs, occasion });
}

export function readRenderings(store: Store, digests: string[]): Promise<StoredRendering[]> {
  return mapConcurrently(digests, (digest) => store.get<StoredRendering>(digest));
}

export function withRenderings(stored: StoredPlan, renderings: StoredRendering[]): StoredPlan {
  if (renderings.length === 0) return stored;
  const steps = stored.plan.spec.steps.map(
    (step) => renderings.find((each) => each.step.name === step.name)?.step ?? step,
  );
  const secrets = [...new Set([stored, ...renderings].flatMap((each) => each.secrets))];
  return { ...stored, plan: withSteps(stored.plan, steps), secrets };
}

export async function readPast(store: Store, history: Revision[]): Promise<Past> {
  const planOf = async (revision?: Revision): Promise<Plan | undefined> =>
    revision && (await readPlan(store, revision)).plan;
  const [latest, succeeded] = [history.at(-1), lastGood(history)];
  const last = await planOf(latest);
  return { nextRevision: (latest?.number ?? 0) + 1, last, good: succeeded === latest ? last : await planOf(succeeded) };
}

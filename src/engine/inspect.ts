import { labelOf, refOf } from '../protocol/objects.js';
import type { Verdict } from '../readiness/index.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { hasRun, jobDigest } from './compare/jobs.js';
import { isJob, summaryOf } from './kinds.js';
import { readLive } from './live.js';
import { isHelper, PlanIndex, type Item, type StoredPlan } from './plan-index.js';
import type { Session } from './session.js';
import { Judge, ruleFor } from './verdicts.js';
import { inDependencyOrder } from '../plan/graph.js';

export interface StepHealth {
  name: string;
  summary: string;
  ready: number;
  total: number;
  /** The objects that are not ready. */
  unready: (Verdict & { object: string })[];
}

/** How a revision's lasting objects are now. */
export async function inspect(session: Session, record: ReleaseRecord, revision: Revision): Promise<StepHealth[]> {
  const index = new PlanIndex(await session.store.get<StoredPlan>(revision.plan));
  const steps = inDependencyOrder([...index.steps.values()]).filter(
    (step) => !isHelper(step) && step.objects.length > 0,
  );
  const live = await readLive(
    session.kube,
    steps.flatMap((step) => step.objects.map(refOf)),
  );
  const judge = new Judge(session);
  const verdictOn = async ({ key, step, object }: Item): Promise<Verdict> => {
    const found = live.get(key);
    if (isJob(object) && hasRun(record.jobs[key], jobDigest(record, object)))
      return { state: 'ready', message: 'completed' };
    if (!found) return { state: 'waiting', message: 'does not exist' };
    return step.wait === false ? { state: 'ready', message: 'exists' } : judge.verdictOn(found, ruleFor(step, found));
  };
  return Promise.all(
    steps.map(async (step) => {
      const judged = index
        .itemsOf(step)
        .map(async (item) => ({ object: labelOf(item.object), ...(await verdictOn(item)) }));
      const unready = (await Promise.all(judged))
        .filter(({ state }) => state !== 'ready')
        .map((each) => ({ ...each, message: index.mask(each.message) }));
      const total = step.objects.length;
      return { name: step.name, summary: summaryOf(step.objects), ready: total - unready.length, total, unready };
    }),
  );
}

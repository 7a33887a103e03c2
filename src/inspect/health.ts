import { restoredKeys } from '../engine/decide/ownership.js';
import type { Live } from '../engine/decide/snapshot.js';
import { isJob, summaryOf } from '../engine/model/kinds.js';
import type { Masks } from '../engine/model/mask.js';
import { isHelper, PlanIndex, ruleFor, type PlanItem } from '../engine/model/plan-index.js';
import { hasRun, taskDigest } from '../engine/model/tasks.js';
import { notingIn, readLive, RelatedReader } from '../engine/observe/live.js';
import { readIndex } from '../engine/observe/plans.js';
import { readNotRolledOut } from '../engine/observe/rolled-out.js';
import { readMasks } from '../engine/observe/secrets.js';
import { safeText } from '../engine/redaction.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import type { ApiError } from '../kube/errors.js';
import { isSecret, valuesOfSecret } from '../plan/late-values.js';
import type { Step } from '../plan/schema.js';
import { labelOf, refOf } from '../protocol/objects.js';
import { judge, type Verdict } from '../readiness/index.js';
import type { ReleaseRecord, Revision } from '../release/record.js';

const RESTORED = 'has a new UID, as after a restore from backup; deploy with --adopt to go on with it';

export interface StepHealth {
  name: string;
  summary: string;
  ready: number;
  total: number;
  /** The objects that are not ready. */
  unready: (Verdict & { object: string })[];
}

export interface Health {
  steps: StepHealth[];
  /** The workloads whose pods still run an older template or older configuration, and why. */
  notRolledOut: string[];
}

/** How a revision's lasting objects are now. */
export async function readHealth(
  access: ReleaseAccess,
  record: ReleaseRecord,
  revision: Revision,
): Promise<
  Health & { index: PlanIndex; live: Live; masks: Masks; verdictOn: (item: PlanItem) => StepHealth['unready'][number] }
> {
  const index = await readIndex(access.store, record, revision);
  const steps = [...index.steps.values()].filter((step) => !isHelper(step) && !step.hook && step.objects.length > 0);
  const unreadable = new Map<string, ApiError>();
  const refs = steps.flatMap((step) => step.objects.map(refOf));
  const live = await readLive(access.kube, refs, { anyVersion: true, onUnreadable: notingIn(unreadable) });
  const related = await new RelatedReader(access.worker).readAll(live);
  const masks = await readMasks(access, index, record, [...live.values()].filter(isSecret).flatMap(valuesOfSecret));
  const restored = new Set(restoredKeys(record.objects, live, access.release));
  const judged = ({ key, step, object }: PlanItem): Verdict => {
    const found = live.get(key);
    if (isJob(object) && hasRun(record.jobs[key], taskDigest(record, object)))
      return { state: 'ready', message: 'completed' };
    if (!found) return { state: 'waiting', message: unreadable.get(key)?.message ?? 'does not exist' };
    if (restored.has(key)) return { state: 'waiting', message: RESTORED };
    return step.wait === false
      ? { state: 'ready', message: 'exists' }
      : judge(found, ruleFor(step, found), related.get(key));
  };
  const verdictOn = (item: PlanItem): StepHealth['unready'][number] => {
    const verdict = judged(item);
    return {
      object: masks.parameters(labelOf(item.object)),
      ...verdict,
      message: safeText(verdict.message, masks.text),
    };
  };
  const healthOf = (step: Step): StepHealth => {
    const unready = index
      .itemsOf(step)
      .map(verdictOn)
      .filter(({ state }) => state !== 'ready');
    const total = step.objects.length;
    return {
      name: step.name,
      summary: masks.parameters(summaryOf(step.objects)),
      ready: total - unready.length,
      total,
      unready,
    };
  };
  const notRolledOut = (await readNotRolledOut(access.kube, record, live)).map(masks.parameters);
  return { steps: steps.map(healthOf), notRolledOut, index, live, masks, verdictOn };
}

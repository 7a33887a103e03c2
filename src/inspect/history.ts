import { isDeepStrictEqual } from 'node:util';
import type { DetailedChange, DetailedStep } from '../engine/decide/preview.js';
import { stepSummary, summaryOf } from '../engine/model/kinds.js';
import type { Masks } from '../engine/model/mask.js';
import { emptyPlan, PlanIndex, type PlanItem } from '../engine/model/plan-index.js';
import { readPlan } from '../engine/observe/plans.js';
import { readMasks } from '../engine/observe/secrets.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { asStored, isSecret, lateValuesOf, withValues } from '../plan/late-values.js';
import { labelOf, type KubeObject } from '../protocol/objects.js';
import { STAGES } from '../protocol/progress.js';
import type { Revision } from '../release/record.js';

/** How the Plans of two revisions differ. It reads no live object. Without `from`, everything is new. */
export async function compareRevisions(
  access: ReleaseAccess,
  all: Revision[],
  from: Revision | undefined,
  to: Revision,
): Promise<{ steps: DetailedStep[]; masks: Masks }> {
  const read = async (revision?: Revision): Promise<PlanIndex> =>
    new PlanIndex(revision ? await readPlan(access.store, revision) : emptyPlan(access.release));
  const [earlier, later] = await Promise.all([read(from), read(to)]);
  const changeOf = ({ key, object }: PlanItem): DetailedChange[] => {
    const old = earlier.items.get(key)?.object;
    const [before, after] = [old && asCompared(old), asCompared(object)];
    return isDeepStrictEqual(before, after)
      ? []
      : [{ action: before ? 'update' : 'create', object: labelOf(object), before, after }];
  };
  const steps = [...later.steps.values()].map((step) => ({
    name: step.name,
    needs: step.needs,
    summary: stepSummary(step),
    changes: later.itemsOf(step).flatMap(changeOf),
  }));
  const gone = [...earlier.items.values()].filter(({ key }) => !later.items.has(key)).map(({ object }) => object);
  const changes = gone.map((object): DetailedChange => ({ action: 'delete', object: labelOf(object) }));
  const pruning = gone.length > 0 ? [{ name: STAGES.prune, needs: [], summary: summaryOf(gone), changes }] : [];
  return { steps: [...steps, ...pruning], masks: await readMasks(access, later, all) };
}

/** A Secret with all its values in `data`, where a diff says which of them changed. */
function asCompared(object: KubeObject): KubeObject {
  const late = lateValuesOf(object).map(([key, value]): [string, string] => [key, JSON.stringify(value)]);
  return isSecret(object) ? asStored(withValues(object, late)) : object;
}

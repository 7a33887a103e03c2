import { isDeepStrictEqual } from 'node:util';
import type { DetailedChange } from '../engine/decide/preview.js';
import { stepSummary, summaryOf } from '../engine/model/kinds.js';
import { emptyPlan, PlanIndex, type PlanItem } from '../engine/model/plan-index.js';
import { readPlan } from '../engine/observe/plans.js';
import { readMasks } from '../engine/observe/secrets.js';
import { safePlannedSteps } from '../engine/redaction.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { asStored, isSecret, lateValuesOf, withValues } from '../plan/late-values.js';
import { labelOf, type KubeObject } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import { releaseLabel } from '../protocol/workflows.js';
import { withDiffs, type Diff } from './diff.js';
import { readRelease } from './releases.js';

/** How the Plans of two revisions differ. It reads no live object. Before the first revision there is nothing. */
export async function compareRevisions(
  access: ReleaseAccess,
  { to, from = to - 1 }: { from?: number; to: number },
): Promise<Diff> {
  const { record } = await readRelease(access);
  const { revisions } = record;
  const read = async (wanted: number): Promise<PlanIndex> => {
    const revision = revisions.find(({ number }) => number === wanted);
    if (revision) return new PlanIndex(await readPlan(access.store, revision));
    if (wanted === 0 && to > 0) return new PlanIndex(emptyPlan(access.release));
    refuse(
      `${releaseLabel(access.release)} has no revision ${wanted}, only ${revisions.map(({ number }) => number).join(', ')}`,
    );
  };
  const [later, earlier] = [await read(to), await read(from)];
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
  const [all, masks] = [[...steps, ...pruning], await readMasks(access, later, record)];
  const changed = all.some((step) => step.changes.length > 0);
  return { changed, steps: withDiffs(safePlannedSteps(all, masks), masks.text), problems: [], warnings: [] };
}

/** A Secret with all its values in `data`, where a diff says which of them changed. */
function asCompared(object: KubeObject): KubeObject {
  const late = lateValuesOf(object).map(([key, value]): [string, string] => [key, JSON.stringify(value)]);
  return isSecret(object) ? asStored(withValues(object, late)) : object;
}

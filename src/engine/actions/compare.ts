import { lateValuesOf } from '../../plan/late-values.js';
import { labelOf } from '../../protocol/objects.js';
import { capturesOf } from '../decide/captures.js';
import { compare, type Change } from '../decide/compare.js';
import { configFor } from '../decide/manifests.js';
import type { Live } from '../decide/snapshot.js';
import { ActionFailure } from '../model/errors.js';
import { isJob } from '../model/kinds.js';
import type { PlanItem } from '../model/plan-index.js';
import { dryRun } from '../observe/dry-runs.js';
import { observeObjects } from '../observe/objects.js';
import type { Attempt } from './attempt.js';

/**
 * Decides again what to do to some objects, as they are now. They must have been read before this reads the record:
 * if a Job is gone because its TTL has passed, the record then says that it ran.
 */
export async function compareAgain(attempt: Attempt, items: PlanItem[], live: Live): Promise<Change[]> {
  const { access, index, context } = attempt;
  const dependsOnEarlierSteps = (item: PlanItem): boolean =>
    isJob(item.object) || [item, ...configFor(index, item)].some(({ object }) => lateValuesOf(object).length > 0);
  const record = await attempt.readRecord({ isFresh: items.some(dependsOnEarlierSteps) });
  const observed = await observeObjects(access, { index, items, live, captures: capturesOf(record, context.revision) });
  const baseline = { index, record, runId: context.runId };

  const first = compare(items, baseline, observed, new Map());
  const doubtful = first.filter(({ mayHaveDrifted }) => mayHaveDrifted);
  const changes = doubtful.length > 0 ? compare(items, baseline, observed, await dryRun(access, doubtful)) : first;
  const refused = changes.find(({ action }) => action === 'refuse');
  if (refused) throw new ActionFailure({ object: labelOf(refused.object), cause: refused.note ?? '' });
  return changes;
}

import { lateValuesOf } from '../../plan/late-values.js';
import { FIELD_MANAGER, labelOf } from '../../protocol/objects.js';
import type { ReleaseRecord } from '../../release/record.js';
import { compare, type Change } from '../decide/compare.js';
import { configFor } from '../decide/manifests.js';
import type { Live } from '../decide/snapshot.js';
import { capturesOf } from '../decide/values.js';
import { ActionFailure } from '../model/errors.js';
import type { PlanItem } from '../model/plan-index.js';
import { isTask } from '../model/tasks.js';
import { dryRun } from '../observe/dry-runs.js';
import { observeObjects } from '../observe/objects.js';
import type { Attempt } from './attempt.js';

/**
 * Decides again what to do to some objects, as they are now. They must have been read before this reads the record:
 * if a Job is gone because its TTL has passed, the record then says that it ran.
 */
export async function compareAgain(attempt: Attempt, items: PlanItem[], live: Live): Promise<Change[]> {
  const { access, index, context } = attempt;
  const compareWith = async (record: ReleaseRecord): Promise<Change[]> => {
    const observed = await observeObjects(access, {
      index,
      items,
      live,
      captures: capturesOf(record, context.revision),
    });
    const baseline = { index, record, runId: context.runId };
    const changes = compare(items, baseline, observed, new Map());
    const doubtful = changes.filter(({ mayHaveDrifted }) => mayHaveDrifted);
    return doubtful.length > 0 ? compare(items, baseline, observed, await dryRun(access, doubtful)) : changes;
  };
  const dependsOnEarlierSteps = (item: PlanItem): boolean =>
    isTask(item) || [item, ...configFor(index, item)].some(({ object }) => lateValuesOf(object).length > 0);
  const first = await compareWith(await attempt.readRecord({ isFresh: items.some(dependsOnEarlierSteps) }));
  // An object may look foreign only because another worker has made it anew since this one read the record.
  const changes = first.some(isRefused) ? await compareWith(await attempt.readRecord()) : first;
  const refused = changes.find(isRefused);
  if (refused) throw new ActionFailure({ object: labelOf(refused.object), cause: refused.note ?? '' });
  return changes;
}

function isRefused({ action }: Change): boolean {
  return action === 'refuse';
}

/** The failure for an object that someone else has changed or deleted since the run applied it. */
export function overwritten({ object, live, action }: Change): ActionFailure {
  const others = live?.metadata.managedFields?.filter(
    ({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status',
  );
  const latest = others?.sort((a, b) => (b.time ?? '').localeCompare(a.time ?? ''))[0];
  const cause =
    action === 'create'
      ? 'someone deleted it during the run'
      : `${latest ? `the field manager "${latest.manager}"` : 'someone'} changed it during the run, so it is not as the Plan says. ` +
        'If a controller sets those fields, list them under "ignore"';
  return new ActionFailure({ object: labelOf(object), cause });
}

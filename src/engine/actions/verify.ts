import { FIELD_MANAGER, labelOf, refOf } from '../../protocol/objects.js';
import { wasOverwritten, type Change } from '../decide/compare.js';
import { isHook } from '../decide/hooks.js';
import { ActionFailure } from '../model/errors.js';
import { isJob } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { readLive } from '../observe/live.js';
import { compareAgain } from './compare.js';
import type { Action } from './index.js';

/** Checks that what earlier steps applied is still in place, now that the last is ready. */
export const verify: Action = {
  activity: 'verify',
  async run(attempt) {
    const items = [...attempt.index.items.values()].filter(
      ({ step, object }) => !isHelper(step) && step.wait !== false && !isJob(object) && !isHook(step, object),
    );
    await attempt.readRecord();
    const live = await readLive(
      attempt.access.kube,
      items.map(({ object }) => refOf(object)),
    );
    const changed = (await compareAgain(attempt, items, live)).find(
      (each) => each.action === 'create' || wasOverwritten(each),
    );
    if (changed) throw overwritten(changed);
  },
};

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

import { describeFields } from '../engine/decide/preview.js';
import { isHook } from '../engine/decide/tasks.js';
import { isJob } from '../engine/model/kinds.js';
import { isHelper } from '../engine/model/plan-index.js';
import { planRun } from '../engine/planner.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { HelmRenderer } from '../helm/renderer.js';
import { FIELD_MANAGER, keyOf, labelOf } from '../protocol/objects.js';
import { digestOn } from '../release/marks.js';
import type { Revision } from '../release/record.js';
import { comparableSteps } from './diff.js';

/** An object that is no longer as its revision wrote it. */
export interface Drift {
  step: string;
  object: string;
  state: 'changed' | 'deleted';
  /** Such as `spec.replicas: 2 → 5`, from the Plan's value to the live one. */
  fields: string[];
  /** The field managers, other than Falsework, that have written to it. */
  managers: string[];
  /** Nobody has edited it. A Secret or an output that it is made from has changed. */
  isOutdated?: true;
}

/** Plans a return to the present revision, so that drift is exactly what a deploy would repair. It writes nothing. */
export async function readDrift(access: ReleaseAccess, { number }: Revision): Promise<Drift[]> {
  const request = { verb: 'rollback', release: access.release, options: { revision: number } } as const;
  const planned = await planRun(access, request, {
    blueprints: [],
    renderer: new HelmRenderer({ helm: false }),
    mayOnlyRead: true,
  });
  const { decision, snapshot, masks } = planned;
  const details = (await comparableSteps(access, planned)).flatMap(({ changes }) => changes);
  const byKey = new Map(details.flatMap((each) => (each.after ? [[keyOf(each.after), each]] : [])));
  const lasting = decision.steps
    .flatMap(({ changes }) => changes)
    .filter(({ step, object }) => !isHelper(step) && !isJob(object) && !isHook(step, object))
    // What only follows another object's repair has not been changed.
    .filter(({ key, action }) => action === 'create' || !planned.goal.index.unknown.has(key));
  return lasting.flatMap(({ key, step, object, action, hasDrifted, live }): Drift[] => {
    const subject = { step: step.name, object: masks.parameters(labelOf(object)) };
    if (action === 'create' && snapshot.record.objects[key]?.uid)
      return [{ ...subject, state: 'deleted', fields: [], managers: [] }];
    const { before, after } = byKey.get(key) ?? {};
    // An object that a failed revision never reached differs too, but nobody has changed it.
    const isDrift = hasDrifted ?? snapshot.history.at(-1)?.outcome === 'succeeded';
    if (!isDrift || !before || !after) return [];
    const others = live?.metadata.managedFields?.filter(
      ({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status',
    );
    const fields = describeFields(after, before, masks.text);
    const managers = [...new Set(others?.map(({ manager }) => manager))];
    const isOutdated = !hasDrifted && live && digestOn(live) !== undefined;
    return fields.length > 0
      ? [{ ...subject, state: 'changed', fields, managers, ...(isOutdated && { isOutdated }) }]
      : [];
  });
}

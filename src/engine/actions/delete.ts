import { entriesNotIn } from '../decide/ownership.js';
import { isAutoscaler, scales } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { applyStep } from './apply.js';
import { deleteAndWait } from './delete-objects.js';
import { disown, giveBack } from './disown.js';
import type { Action } from './index.js';
import { deleteUnplanned, stillOurs, stillToGo } from './unplanned.js';

/** Deletes what has left the Plan. In a destroy, that is everything. */
export const prune: Action = {
  activity: 'deleteObjects',
  async run(attempt) {
    const { index, context } = attempt;
    const record = await attempt.readRecord();
    if (context.keepObjects) return disown(attempt, await stillOurs(attempt, entriesNotIn(index, record.objects)));
    await giveBack(attempt, record);
    await deleteUnplanned(attempt, record);
    // With its autoscaler gone, a workload returns to the replicas that the Plan gives it.
    if (!entriesNotIn(index, record.objects).some(([, entry]) => isAutoscaler(entry))) return;
    for (const step of index.steps.values()) {
      attempt.applied = false;
      if (!isHelper(step) && step.objects.some(scales)) await applyStep(attempt, step);
    }
  },
};

/** Comes after the run is finalized, since the record and the lock go with the namespace. */
export const deleteNamespace: Action = {
  activity: 'deleteNamespace',
  inputOf: (given) => ({ ...given, ticket: { ...given.ticket, plan: undefined, unlocked: true } }),
  async run(attempt) {
    const { kube, records, release } = attempt.access;
    const namespace = await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: release.namespace });
    const isReused = (await records.read()).record.revisions.length > 0;
    if (!namespace || (isReused && !namespace.metadata.deletionTimestamp)) return;
    await deleteAndWait(attempt, attempt.context.sparesStrangers ? await stillToGo(attempt, [namespace]) : [namespace]);
  },
};

import { mapConcurrently } from '../../collections.js';
import { ignoring } from '../../kube/errors.js';
import { FIELD_MANAGER, keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { ANNOTATIONS, isMarkedBy, LABELS } from '../../release/marks.js';
import type { ReleaseRecord, Revision, StoredRendering } from '../../release/record.js';
import { holdsData } from '../decide/deletion.js';
import { entriesNotIn } from '../decide/goal.js';
import { rollMembers } from '../members/roll.js';
import { contentOf } from '../model/fields.js';
import { isAutoscaler, isJob, scales } from '../model/kinds.js';
import { ownStrategyOf } from '../model/members.js';
import { isHelper } from '../model/plan-index.js';
import { applyStep } from './apply.js';
import type { Action, Attempt } from './attempt.js';
import { deleteAndWait, deleteUnplanned, stillOurs, stillToGo } from './delete-objects.js';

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
      if (isHelper(step) || !step.objects.some(scales)) continue;
      if (step.members) await rollMembers(attempt, step);
      await applyStep(attempt, step);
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

/** Leaves objects as they are, and to nobody: without the release's mark, and with no field that we own. */
async function disown(attempt: Attempt, objects: KubeObject[]): Promise<void> {
  await attempt.confirmLock();
  await mapConcurrently(objects, (object) => removeMarks(attempt, object));
}

/** Returns adopted objects to what they were, and to the release that they were taken from, if any. */
async function giveBack(attempt: Attempt, record: ReleaseRecord): Promise<void> {
  const entries = Object.entries(record.objects).filter(([, { givingBack }]) => givingBack);
  if (entries.length === 0) return;
  const { store } = attempt.access;
  const adoptedBy = async ({ adopted, renderings = {} }: Revision): Promise<StoredRendering['adopted'][]> => [
    adopted ? await store.find<Record<string, KubeObject>>(adopted) : undefined,
    ...(await mapConcurrently(
      Object.values(renderings),
      async (digest) => (await store.find<StoredRendering>(digest))?.adopted,
    )),
  ];
  const saved = (await mapConcurrently(record.revisions, adoptedBy)).flat();
  const objects = await stillOurs(attempt, entries);
  await attempt.confirmLock();
  await mapConcurrently(objects, async (live) => {
    const before = saved.findLast((each) => each?.[keyOf(live)])?.[keyOf(live)];
    if (before && (await restore(attempt, before, live))) return;
    attempt.warn(`${labelOf(live)} could not be put back as it was before its adoption, and stays as it is now`);
    await removeMarks(attempt, live);
  });
}

async function restore(attempt: Attempt, before: KubeObject, live: KubeObject): Promise<boolean> {
  const { kube, release } = attempt.access;
  const content = contentOf(before);
  let restored = await kube
    .apply<KubeObject>({ ...content, metadata: { ...content.metadata, uid: live.metadata.uid } })
    .catch(ignoring(409, 422));
  // The adoption replaced it to change an immutable field, so it is replaced again. A Job would run a second time.
  if (!restored && live.metadata.uid !== before.metadata.uid && !holdsData(live) && !isJob(live)) {
    await deleteAndWait(attempt, [live]);
    restored = await kube.create(content).catch(ignoring(409, 422));
  }
  if (!restored) return false;
  // The apply has made us the owner of every field, the server's own too, which the next tool could then not leave out.
  const { managedFields = [] } = before.metadata;
  if (isMarkedBy(before, release) || managedFields.length === 0) await removeMarks(attempt, restored);
  else
    await kube
      .patch(refOf(live), 'merge', { metadata: { uid: restored.metadata.uid, managedFields } })
      .catch(ignoring(404, 409));
  return true;
}

async function removeMarks({ access }: Attempt, object: KubeObject): Promise<void> {
  const { uid, managedFields = [] } = object.metadata;
  // With no manager at all, the server would give every field to "before-first-apply", and the next tool would conflict.
  const ours = {
    manager: FIELD_MANAGER,
    operation: 'Update',
    apiVersion: object.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${ANNOTATIONS.releasedBy}`]: {} } } },
  };
  const metadata = {
    uid,
    labels: { [LABELS.release]: null, [LABELS.releaseNamespace]: null },
    annotations: {
      [ANNOTATIONS.digest]: null,
      [ANNOTATIONS.configDigest]: null,
      [ANNOTATIONS.updateStrategy]: null,
      [ANNOTATIONS.releasedBy]: releaseLabel(access.release),
    },
    managedFields: [ours, ...managedFields.filter(({ manager }) => manager !== FIELD_MANAGER)],
  };
  await access.kube.patch(refOf(object), 'merge', { metadata, spec: ownStrategyOf(object) }).catch(ignoring(404, 409));
}

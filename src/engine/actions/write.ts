import { mapConcurrently } from '../../collections.js';
import { ApiError, hasCode, ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import {
  FIELD_MANAGER,
  isBuiltIn,
  labelOf,
  refOf,
  type KubeObject,
  type ManagedFields,
} from '../../protocol/objects.js';
import { formatProblem } from '../../protocol/problems.js';
import { lockLost, type Lease } from '../../release/lock.js';
import { digestOn, LABELS } from '../../release/marks.js';
import { casualtiesOf, mustOutlive } from '../decide/cascades.js';
import { writes, type Change } from '../decide/compare.js';
import { holdsData } from '../decide/deletion.js';
import { effectsOf, watchersOf, withEffects } from '../decide/effects.js';
import { clashesBetween } from '../decide/like-kubectl.js';
import { withoutUids } from '../decide/record.js';
import { obstacleToReplacing } from '../decide/replacement.js';
import { outlivesFailure } from '../decide/tasks.js';
import { hasLargerClaims } from '../model/claim-sizes.js';
import { ActionFailure, Outdated } from '../model/errors.js';
import { isClaim } from '../model/kinds.js';
import { fieldsOf, isOurEntry, isTakenOver } from '../model/managed-fields.js';
import { isHelper } from '../model/plan-index.js';
import { hasRun } from '../model/tasks.js';
import { faultsIn, immutableCause, isConflict, isImmutable } from '../observe/api-errors.js';
import { readLive } from '../observe/live.js';
import { readDependants } from '../observe/neighbours.js';
import type { Attempt } from './attempt.js';
import { compareAgain } from './compare.js';
import { deleteAndWait } from './delete-objects.js';
import { growClaims, restoreSuccessor } from './grow-claims.js';

/** No object has this version, so an apply that names it can only create. */
const CREATE_ONLY = '1';

/**
 * Makes fenced writes. Each names the UID and version that were read before the lock was confirmed, so an attempt
 * that was frozen for any length of time cannot overwrite a later write.
 */
export class Writer {
  private lease?: Lease;
  private readonly created = new Map<Change, KubeObject>();

  /** `amend` makes a write stop short of the manifest. */
  constructor(
    private readonly attempt: Attempt,
    private readonly amend = (change: Change): Change => change,
  ) {}

  /** Returns the objects as the server has them afterwards, by key. */
  async write(changes: Change[]): Promise<[string, KubeObject][]> {
    if (changes.length === 0) return [];
    await this.forgetUids(changes.filter(({ action }) => action === 'create' || action === 'replace'));
    await this.recordEffects(changes);
    this.lease = await this.attempt.confirmLock();
    try {
      const written = await mapConcurrently(
        changes,
        async (change) => [change.key, await this.sendUntilWritten(change)] as const,
      );
      return written.flatMap(([key, object]) => (object ? [[key, object]] : []));
    } finally {
      await this.retractIfTooLate();
    }
  }

  /** A controller that writes status between our read and our write makes a conflict, so those are common. */
  private async sendUntilWritten(first: Change): Promise<KubeObject | undefined> {
    for (let [change, round] = [first, 0]; ; round++) {
      try {
        return await this.send(change);
      } catch (error) {
        if (!isConflict(error)) throw await this.explained(change, error);
      }
      await this.attempt.pause(round, { object: labelOf(change.object), cause: 'each write of it meets a conflict' });
      const live = await this.attempt.access.kube.get(refOf(change.object));
      // Whether an absent object is to be made again depends on the record, which may have moved on.
      if (!live) throw new Outdated(labelOf(change.object));
      await this.attempt.confirmLock();
      change = await this.recompare(change, live);
      if (!writes(change)) return change.action === 'none' ? live : undefined;
    }
  }

  private async send(change: Change): Promise<KubeObject> {
    const { attempt } = this;
    const { action, live, step } = change;
    if (!change.isKnown)
      throw new ActionFailure({
        object: labelOf(change.object),
        cause: 'a captured file or an output that it needs is not known',
      });
    if (await restoreSuccessor(attempt, change.key)) throw new Outdated(labelOf(change.object));
    if (!live || action === 'create' || action === 'replace') return this.create(change);
    try {
      // What we have written by a patch is ours too, or no later apply could remove it.
      const managed = await takeOverFields(attempt.access.kube, live, { fromOthers: action === 'adopt' });
      if (hasLargerClaims(change.manifest, live)) {
        await growClaims(attempt, managed, change.manifest);
        throw new Outdated(labelOf(live));
      }
      // What we now own decides what must be spelt out to keep its value.
      const { manifest } = managed === live ? change : await this.recompare(change, managed);
      const { uid, resourceVersion } = managed.metadata;
      return await this.apply({ ...change, manifest }, { uid, resourceVersion });
    } catch (error) {
      const cleared =
        hasCode(error, 422) &&
        !isImmutable(error) &&
        (await clearClashes(attempt.access.kube, this.amend(change).manifest, live));
      if (cleared)
        return this.apply(change, { uid: cleared.metadata.uid, resourceVersion: cleared.metadata.resourceVersion });
      if (!isImmutable(error)) throw error;
      const isProtected = step.protect || (await attempt.readRecord()).objects[change.key]?.protected;
      const obstacle = isProtected ? 'it is protected' : obstacleToReplacing(attempt.index, step, live);
      if (!obstacle) return this.forgetUids([change]).then(() => this.create(change));
      throw new ActionFailure({
        object: labelOf(live),
        cause: `cannot be changed in place (${immutableCause(error)}); ${obstacle}`,
      });
    }
  }

  /** An object that is made anew gets another UID. With the old one on record, it would pass for a stranger's copy. */
  private async forgetUids(changes: Change[]): Promise<void> {
    const { objects } = await this.attempt.readRecord({ isFresh: false });
    const keys = changes.filter(({ key, step }) => objects[key]?.uid && !isHelper(step)).map(({ key }) => key);
    if (keys.length > 0) await this.attempt.updateRecord((record) => withoutUids(record, keys));
  }

  private async recordEffects(changes: Change[]): Promise<void> {
    const { index, access } = this.attempt;
    const { salt } = await this.attempt.readRecord({ isFresh: false });
    const refs = changes.flatMap((change) => watchersOf(index, change)).map(({ object }) => refOf(object));
    const effects = effectsOf(index, changes, { watchers: await readLive(access.kube, refs), salt, now: Date.now() });
    if (effects.length > 0) await this.attempt.updateRecord((record) => withEffects(record, effects));
  }

  private async recompare({ key, step, object }: Change, live: KubeObject): Promise<Change> {
    const [change] = await compareAgain(this.attempt, [{ key, step, object }], new Map([[key, live]]));
    return change as Change;
  }

  private async refuseIfOthersWouldGo(live: KubeObject): Promise<void> {
    const { kube, release } = this.attempt.access;
    const casualty = casualtiesOf(
      live,
      await readDependants(kube, [live], { everyKind: !isBuiltIn(live.apiVersion) }),
    ).find((each) => mustOutlive(live, each, { release }) || (isClaim(each) && live.kind !== 'Pod'));
    if (casualty)
      throw new ActionFailure({
        object: labelOf(live),
        cause: `cannot be replaced, since ${labelOf(casualty)} would be deleted with it`,
      });
  }

  private async create(change: Change): Promise<KubeObject> {
    const { attempt } = this;
    if (change.live) {
      await this.refuseIfOthersWouldGo(change.live);
      await deleteAndWait(attempt, [change.live]);
      this.lease = await attempt.confirmLock();
    }
    const create = (): Promise<KubeObject> => this.apply(change, { resourceVersion: CREATE_ONLY });
    const created = await attempt.access.inNamespace(change.manifest.metadata.namespace, create);
    this.created.set(change, created);
    return created;
  }

  private async apply(change: Change, fence: { uid?: string; resourceVersion?: string }): Promise<KubeObject> {
    const { manifest, step } = this.amend(change);
    const { access } = this.attempt;
    const metadata = { ...manifest.metadata, ...(isHelper(step) && this.tiedToRun(manifest)), ...fence };
    const onWarning = (warning: string): void => this.attempt.warn(`${labelOf(manifest)}: ${warning}`);
    const written = await access.kube.with({ onWarning }).apply({ ...manifest, metadata });
    if (written.metadata.resourceVersion !== fence.resourceVersion) this.attempt.wrote++;
    return written;
  }

  /** Kubernetes collects a helper whose Lease is gone, even one that a frozen worker creates long afterwards. */
  private tiedToRun(manifest: KubeObject): Partial<KubeObject['metadata']> {
    const { metadata } = manifest;
    const labels = { ...metadata.labels, [LABELS.run]: this.attempt.context.runId };
    // The garbage collector would not ask whether someone has come to use a helper's data.
    if (!this.lease || this.lease.metadata.namespace !== metadata.namespace || holdsData(manifest)) return { labels };
    if (outlivesFailure(manifest)) return { labels };
    const { apiVersion, kind, name } = refOf(this.lease);
    const owner = { apiVersion, kind, name, uid: this.lease.metadata.uid ?? '' };
    return { labels, ownerReferences: [...(metadata.ownerReferences ?? []), owner] };
  }

  /** Nothing can fence the creation of an object, so one made after the lock was lost is taken back, unless it holds data. */
  private async retractIfTooLate(): Promise<void> {
    const created = [...this.created];
    this.created.clear();
    if (created.length === 0 || this.attempt.context.unlocked) return;
    const { lock, records, kube } = this.attempt.access.nonCancellable();
    if (await lock.heldBy(this.attempt.context.runId)) return;
    const { record } = await records.read();
    const unwanted = created.filter(
      ([{ key, step }, object]) =>
        !holdsData(object) &&
        (isHelper(step) || !record.objects[key] || hasRun(record.jobs[key], digestOn(object) ?? '')),
    );
    await mapConcurrently(unwanted, ([, object]) =>
      kube.delete(refOf(object), { uid: object.metadata.uid }).catch(ignoring(409)),
    );
    throw lockLost();
  }

  private async explained({ manifest }: Change, error: unknown): Promise<unknown> {
    if (!(error instanceof ApiError)) return error;
    if (error.isTransient) return Object.assign(error, { message: `${labelOf(manifest)}: ${error.message}` });
    const faults = await faultsIn(this.attempt.access.worker, manifest, error, false);
    return new ActionFailure({
      object: labelOf(manifest),
      cause: faults.map(formatProblem).join('; ') || error.message,
    });
  }
}

/** Makes us the owner of what the previous tool wrote. Otherwise a field dropped from the Plan would stay for ever. */
async function takeOverFields(kube: Kube, live: KubeObject, { fromOthers = true } = {}): Promise<KubeObject> {
  const { managedFields = [], resourceVersion, uid } = live.metadata;
  const isTaken = (entry: ManagedFields): boolean => (fromOthers ? isTakenOver(entry) : isOurEntry(entry));
  const taken = managedFields.filter(isTaken);
  if (taken.every(({ manager, operation }) => manager === FIELD_MANAGER && operation === 'Apply')) return live;
  const fieldsV1 = fieldsOf(taken);
  const ours = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: taken[0]?.apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1,
  };
  const metadata = { uid, resourceVersion, managedFields: [ours, ...managedFields.filter((each) => !isTaken(each))] };
  return kube.patch(refOf(live), 'merge', { metadata });
}

/** Removes the live fields that rule out the manifest's. Returns nothing if there are none. */
async function clearClashes(kube: Kube, manifest: KubeObject, live: KubeObject): Promise<KubeObject | undefined> {
  const clashes = clashesBetween(manifest, live);
  if (clashes.length === 0) return undefined;
  // A patch that sets an old resourceVersion is refused, which fences this one.
  const fence = { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion };
  return takeOverFields(kube, await kube.patch(refOf(live), 'json', [fence, ...clashes]), { fromOthers: false });
}

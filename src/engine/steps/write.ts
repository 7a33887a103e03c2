import { ApiError, ignoring } from '../../kube/errors.js';
import { labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { lockLost, type Lease } from '../../release/lock.js';
import { LABELS } from '../../release/marks.js';
import { mapConcurrently } from '../batches.js';
import { remove } from '../closing/remove.js';
import { digestOn, writes, type Change, type Comparer } from '../compare/comparer.js';
import { hasRun } from '../compare/jobs.js';
import { Failure, immutableCause, isConflict, isImmutable, Outdated } from '../errors.js';
import { inNamespace } from '../cluster.js';
import { obstacleToReplacing } from '../compare/replacing.js';
import { faultsIn } from '../server-faults.js';
import { formatProblem } from '../../protocol/problems.js';
import { isHelper } from '../plan-index.js';
import type { Run } from '../run.js';
import { takeOverFields } from './adopt.js';

/** No object has this version, so an apply that names it can only create. */
const CREATE_ONLY = '1';

/**
 * Makes fenced writes. Each names the UID and version that were read before the lock was confirmed, so an attempt
 * that was frozen for any length of time cannot overwrite a later write.
 */
export class Writer {
  private lease?: Lease;
  private readonly created = new Map<Change, KubeObject>();

  constructor(
    private readonly run: Run,
    private readonly comparer: Comparer,
  ) {}

  /** Returns the objects as the server has them afterwards, by key. */
  async write(changes: Change[]): Promise<[string, KubeObject][]> {
    if (changes.length === 0) return [];
    this.lease = await this.run.confirm();
    try {
      const written = await mapConcurrently(
        changes,
        async (change) => [change.key, await this.persist(change)] as const,
      );
      return written.flatMap(([key, object]) => (object ? [[key, object]] : []));
    } finally {
      await this.retractIfTooLate();
    }
  }

  /** A controller that writes status between our read and our write makes a conflict, so those are common. */
  private async persist(first: Change): Promise<KubeObject | undefined> {
    for (let change = first; ;) {
      try {
        return await this.attempt(change);
      } catch (error) {
        if (!isConflict(error)) throw await this.explained(change, error);
      }
      const live = await this.run.session.kube.get(refOf(change.object));
      // Whether an absent object is to be made again depends on the record, which may have moved on.
      if (!live) throw new Outdated();
      await this.run.confirm();
      change = await this.comparer.compare(change, live);
      if (!writes(change)) return change.action === 'none' ? live : undefined;
    }
  }

  private async attempt(change: Change): Promise<KubeObject> {
    const { run } = this;
    const { action, live, step } = change;
    if (!change.isKnown)
      throw new Failure({ object: labelOf(change.object), cause: 'a file that it needs has not been captured' });
    if (!live || action === 'create' || action === 'replace') return this.create(change);
    try {
      const managed = action === 'adopt' ? await takeOverFields(run.session.kube, live) : live;
      // What we now own decides what must be spelt out to keep its value.
      const { manifest } = managed === live ? change : await this.comparer.compare(change, managed);
      const { uid, resourceVersion } = managed.metadata;
      return await this.apply({ ...change, manifest }, { uid, resourceVersion });
    } catch (error) {
      if (!isImmutable(error)) throw error;
      const obstacle = step.protect ? 'it is protected' : obstacleToReplacing(live, step);
      if (!obstacle) return this.create(change);
      throw new Failure({
        object: labelOf(live),
        cause: `cannot be changed in place (${immutableCause(error)}); ${obstacle}`,
      });
    }
  }

  private async create(change: Change): Promise<KubeObject> {
    const { run } = this;
    if (change.live) {
      await remove(run, [change.live]);
      this.lease = await run.confirm();
    }
    const create = (): Promise<KubeObject> => this.apply(change, { resourceVersion: CREATE_ONLY });
    const created = await inNamespace(run.session, change.manifest.metadata.namespace, create);
    this.created.set(change, created);
    return created;
  }

  private async apply(
    { manifest, step }: Change,
    fence: { uid?: string; resourceVersion?: string },
  ): Promise<KubeObject> {
    const { session, index } = this.run;
    const metadata = { ...manifest.metadata, ...(isHelper(step) && this.tiedToRun(manifest)), ...fence };
    const onWarning = (warning: string): void =>
      session.warn({ message: index.mask(`${labelOf(manifest)}: ${warning}`) });
    const written = await session.kube.with({ onWarning }).apply({ ...manifest, metadata });
    if (written.metadata.resourceVersion !== fence.resourceVersion) this.run.wrote++;
    return written;
  }

  /** Kubernetes collects a helper whose Lease is gone, even one that a frozen worker creates long afterwards. */
  private tiedToRun({ metadata }: KubeObject): Partial<KubeObject['metadata']> {
    const labels = { ...metadata.labels, [LABELS.run]: this.run.ticket.runId };
    if (!this.lease || this.lease.metadata.namespace !== metadata.namespace) return { labels };
    const { apiVersion, kind, name } = refOf(this.lease);
    const owner = { apiVersion, kind, name, uid: this.lease.metadata.uid ?? '' };
    return { labels, ownerReferences: [...(metadata.ownerReferences ?? []), owner] };
  }

  /** Nothing can fence the creation of an object, so one made after the lock was lost is taken back. */
  private async retractIfTooLate(): Promise<void> {
    const created = [...this.created];
    this.created.clear();
    if (created.length === 0) return;
    const { lock, records, kube } = this.run.session.unstoppable();
    if (await lock.heldBy(this.run.ticket.runId)) return;
    const { record } = await records.read();
    const unwanted = created.filter(
      ([{ key, step }, object]) =>
        isHelper(step) || !record.objects[key] || hasRun(record.jobs[key], digestOn(object) ?? ''),
    );
    await mapConcurrently(unwanted, ([, object]) =>
      kube.delete(refOf(object), { uid: object.metadata.uid }).catch(ignoring(409)),
    );
    throw lockLost();
  }

  private async explained({ manifest }: Change, error: unknown): Promise<unknown> {
    if (!(error instanceof ApiError)) return error;
    if (error.isTransient) return Object.assign(error, { message: `${labelOf(manifest)}: ${error.message}` });
    const faults = await faultsIn(this.run.session.worker, manifest, error, false);
    return new Failure({ object: labelOf(manifest), cause: faults.map(formatProblem).join('; ') || error.message });
  }
}

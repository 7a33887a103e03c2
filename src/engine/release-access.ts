import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { Lock } from '../release/lock.js';
import { ANNOTATIONS } from '../release/marks.js';
import { Queue } from '../release/queue.js';
import { Records } from '../release/records.js';
import { Store } from '../release/store.js';
import { Summaries } from '../release/summaries.js';
import type { CallOptions, Scope } from './contract.js';

/** One call's connection to the cluster, and to the record, store, lock and queue of one release. */
export class ReleaseAccess {
  readonly release: ReleaseRef;
  /** Acts as the run: the worker, or the account that it impersonates. */
  readonly kube: Kube;
  /** Acts as the worker. Only for facts about the cluster, never for a write. */
  readonly worker: Kube;
  readonly records: Records;
  readonly summaries: Summaries;
  readonly store: Store;
  readonly lock: Lock;
  readonly queue: Queue;

  constructor(
    private readonly connection: Kube,
    private readonly scope: Scope,
    readonly call: CallOptions = {},
  ) {
    const { release, serviceAccount } = scope;
    const user = serviceAccount && `system:serviceaccount:${release.namespace}:${serviceAccount}`;
    this.release = release;
    this.worker = connection.with({ signal: call.signal, beforeWrite: call.beforeWrite });
    this.kube = this.worker.with({ user });
    this.records = new Records(this.kube, release);
    this.summaries = new Summaries(this.kube, release, this.records);
    this.store = new Store(this.kube, release);
    this.lock = new Lock(this.kube, release, call.readLease);
    this.queue = new Queue(this.kube, release);
  }

  /** For cleaning up after the call has been cancelled. */
  nonCancellable(): ReleaseAccess {
    return new ReleaseAccess(this.connection, this.scope, { readLease: this.call.readLease });
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.call.signal });
  }

  /** Creates something, and its namespace first if that turns out to be missing. */
  async inNamespace<T>(name: string | undefined, create: () => Promise<T>): Promise<T> {
    try {
      return await create();
    } catch (error) {
      if (!name || !hasCode(error, 404) || error.status.details?.kind !== 'namespaces') throw error;
      const annotations = { [ANNOTATIONS.createdFor]: releaseLabel(this.release) };
      await this.kube
        .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations } })
        .catch(ignoring(409));
      return create();
    }
  }
}

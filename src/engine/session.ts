import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../kube/kube.js';
import type { Problem } from '../protocol/problems.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { Lock } from '../release/lock.js';
import { Records } from '../release/records.js';
import { Store } from '../release/store.js';
import type { Call, Scope } from './contract.js';

const MOST_WARNINGS = 100;

/** One call's access to one release. */
export class Session {
  readonly release: ReleaseRef;
  /** Acts as the run: the worker, or the account that it impersonates. */
  readonly kube: Kube;
  /** Acts as the worker. Only for facts about the cluster, never for a write. */
  readonly worker: Kube;
  readonly records: Records;
  readonly store: Store;
  readonly lock: Lock;
  readonly warnings: Problem[] = [];

  constructor(
    private readonly connection: Kube,
    private readonly scope: Scope,
    readonly call: Call = {},
  ) {
    const { release, serviceAccount } = scope;
    const user = serviceAccount && `system:serviceaccount:${release.namespace}:${serviceAccount}`;
    this.release = release;
    this.worker = connection.with({ signal: call.signal, beforeWrite: call.beforeWrite });
    this.kube = this.worker.with({ user });
    this.records = new Records(this.kube, release);
    this.store = new Store(this.kube, release);
    this.lock = new Lock(this.kube, release);
  }

  /** For tidying up after the call has been stopped. */
  unstoppable(): Session {
    return new Session(this.connection, this.scope);
  }

  warn(problem: Problem): void {
    const isKnown = this.warnings.some(({ message }) => message === problem.message);
    if (!isKnown && this.warnings.length < MOST_WARNINGS) this.warnings.push(problem);
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.call.signal });
  }
}

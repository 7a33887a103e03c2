import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import type { Kube } from '../kube/kube.js';
import { Superseded } from '../protocol/failures.js';
import { wantedBy, type Lease } from '../release/lock.js';
import type { CallOptions, RunContext } from './contract.js';
import { ReleaseAccess } from './release-access.js';

const CHECK_MS = 1000;

/** Throws `Superseded` if the run has lost its lock, or another run has asked for it. */
export async function confirmLock({ lock }: ReleaseAccess, context: RunContext): Promise<Lease | undefined> {
  if (context.unlocked) return undefined;
  const lease = await lock.confirm(context.runId);
  const successor = wantedBy(lease);
  if (successor) throw new Superseded(`This run was superseded by workflow ${successor}.`);
  return lease;
}

/** Renews a run's Lease while the run has calls under way, and aborts them if the Lease is lost. */
export class LeaseRenewer {
  /** However many steps of a run are waiting, its Lease is read once a second. */
  private readonly checks = new LRUCache<string, Promise<unknown>>({ max: 1000, ttl: CHECK_MS, ttlResolution: 0 });

  constructor(private readonly kube: Kube) {}

  async during<T>(context: RunContext, call: CallOptions, task: (access: ReleaseAccess) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, ...(call.signal ? [call.signal] : [])]);
    setMaxListeners(0, signal);

    // Checks do not overlap, so they cannot pile up on a slow server. The task meets other errors in its own requests.
    let checking: Promise<unknown> | undefined;
    const check = (): void => {
      checking ??= this.check(context)
        .catch((error: unknown) => error instanceof Superseded && controller.abort(error))
        .finally(() => (checking = undefined));
    };
    const timer = setInterval(check, CHECK_MS);
    // The process may have been frozen while the first answer lay unread. If it was not, the second check is cached.
    const beforeWrite = (): Promise<unknown> => this.check(context).then(() => this.check(context));
    try {
      call.signal?.throwIfAborted();
      return await task(new ReleaseAccess(this.kube, context, { ...call, signal, beforeWrite }));
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    } finally {
      clearInterval(timer);
    }
  }

  private check(context: RunContext): Promise<unknown> {
    const recent = this.checks.get(context.runId);
    if (recent) return recent;
    const check = confirmLock(new ReleaseAccess(this.kube.with({ isUrgent: true }), context), context);
    this.checks.set(context.runId, check);
    return check;
  }
}

import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { hasCode } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { Superseded, type RunRef } from '../protocol/failures.js';
import { hasEnded, wantedBy, type Lease } from '../release/lock.js';
import type { CallOptions, RunContext, RunLookup, RunState } from './contract.js';
import type { Goal } from './decide/goal.js';
import { finalize } from './finalize.js';
import { ReleaseAccess } from './release-access.js';

const HANDOVER = { pollMs: 50, longestMs: 30_000 };

/** `impossible` is a destroy in a namespace that is being deleted, where no Lease can be made. */
export async function takeLock(
  access: ReleaseAccess,
  { release, isNewInput, endsRelease }: Goal,
  run: RunRef,
  lookUp: RunLookup,
): Promise<'held' | 'lost' | 'impossible'> {
  try {
    const isHeld = await access.inNamespace(isNewInput && release.namespace, () => access.lock.take(run));
    return isHeld ? 'held' : 'lost';
  } catch (error) {
    const isTerminating = hasCode(error, 403) && error.isNamespaceTerminating;
    if (endsRelease && (isTerminating || hasCode(error, 404))) return 'impossible';
    throw error;
  } finally {
    // Even a request that was aborted may have taken the lock.
    await finalizeIfEnded(access, run, lookUp);
  }
}

/** An attempt can outlive its run and the janitor, and then nobody else would free its lock or its place in line. */
export async function finalizeIfEnded(access: ReleaseAccess, run: RunRef, lookUp: RunLookup): Promise<void> {
  if ((await lookUp(run)) === 'open') return;
  await finalize(access.nonCancellable(), { release: access.release, runId: run.runId, outcome: 'interrupted' });
  throw new Superseded('This run ended before it had opened.');
}

export function mayBeOpen(state: RunState): boolean {
  return state === 'open' || state === 'unknown';
}

/** Returns once the run that asked for a dropped Lease has taken the lock, or will not. */
export async function yieldToSuccessor(access: ReleaseAccess, dropped: Lease, lookUp: RunLookup): Promise<void> {
  const asker = wantedBy(dropped);
  const successor = asker && (await access.queue.read()).find(({ workflowId }) => workflowId === asker);
  const until = Date.now() + HANDOVER.longestMs;
  while (successor && Date.now() < until && !(await access.lock.read())) {
    if (!mayBeOpen(await lookUp(successor))) return;
    await access.sleep(HANDOVER.pollMs);
  }
}

const CHECK_MS = 1000;

/** Throws `Superseded` if the run has ended or lost its lock, or another run has asked for it. */
export async function confirmLock({ lock }: ReleaseAccess, context: RunContext): Promise<Lease | undefined> {
  if (context.unlocked) return undefined;
  const lease = await lock.confirm(context.runId);
  const successor = wantedBy(lease);
  if (successor) throw new Superseded(`This run was superseded by workflow ${successor}.`);
  if (hasEnded(lease)) throw new Superseded('This run has ended, so its activities stop.');
  return lease;
}

/** Renews a run's Lease while the run has calls under way, and aborts them if the Lease is lost. */
export class LeaseRenewer {
  /** However many steps of a run are waiting, its Lease is read once a second. */
  private readonly checks = new LRUCache<string, Promise<unknown>>({ max: 1000, ttl: CHECK_MS, ttlResolution: 0 });

  private readonly readers = new LRUCache<string, () => Promise<Lease | undefined>>({ max: 1000 });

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
      return await task(
        new ReleaseAccess(this.kube, context, { ...call, signal, beforeWrite, readLease: this.readerFor(context) }),
      );
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    } finally {
      clearInterval(timer);
    }
  }

  private readerFor(context: RunContext): () => Promise<Lease | undefined> {
    const read = (): Promise<Lease | undefined> => this.urgentAccessFor(context).lock.read();
    const reader = this.readers.get(context.runId) ?? batched(read);
    this.readers.set(context.runId, reader);
    return reader;
  }

  private urgentAccessFor(context: RunContext): ReleaseAccess {
    return new ReleaseAccess(this.kube.with({ isUrgent: true }), context);
  }

  private check(context: RunContext): Promise<unknown> {
    const recent = this.checks.get(context.runId);
    if (recent) return recent;
    const check = confirmLock(this.urgentAccessFor(context), context);
    this.checks.set(context.runId, check);
    return check;
  }
}

/** Those who ask while a read is under way share the next. So no answer is older than its question, which fencing needs. */
export function batched<T>(read: () => Promise<T>): () => Promise<T> {
  let current: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= current.then(() => {
      next = undefined;
      const reading = read();
      current = reading.catch(() => undefined);
      return reading;
    });
    return next;
  };
}

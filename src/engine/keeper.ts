import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import type { Kube } from '../kube/kube.js';
import { Superseded } from '../protocol/failures.js';
import type { Call, Ticket } from './contract.js';
import { confirm } from './run.js';
import { Session } from './session.js';

const CHECK_MS = 1000;

/** Renews the locks of runs while they have calls under way, and stops the calls of a run that has lost its own. */
export class Keeper {
  /** However many steps of a run are waiting, its Lease is read once a second. */
  private readonly checks = new LRUCache<string, Promise<unknown>>({ max: 1000, ttl: CHECK_MS, ttlResolution: 0 });

  constructor(private readonly kube: Kube) {}

  async during<T>(ticket: Ticket, call: Call, task: (session: Session) => Promise<T>): Promise<T> {
    const stopping = new AbortController();
    const { signal } = stopping;
    setMaxListeners(0, signal);
    const relay = (): void => stopping.abort(call.signal?.reason);
    call.signal?.addEventListener('abort', relay);
    // One at a time, or a slow server would get ever more. Any other error is the call's to meet with its next request.
    let checking: Promise<unknown> | undefined;
    const check = (): void => {
      checking ??= this.check(ticket)
        .catch((error: unknown) => error instanceof Superseded && stopping.abort(error))
        .finally(() => (checking = undefined));
    };
    const timer = setInterval(check, CHECK_MS);
    // Twice, because the process may have been frozen while the first answer lay unread. If not, the second is free.
    const beforeWrite = (): Promise<unknown> => this.check(ticket).then(() => this.check(ticket));
    try {
      call.signal?.throwIfAborted();
      return await task(new Session(this.kube, ticket, { ...call, signal, beforeWrite }));
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    } finally {
      clearInterval(timer);
      call.signal?.removeEventListener('abort', relay);
    }
  }

  private check(ticket: Ticket): Promise<unknown> {
    const recent = this.checks.get(ticket.runId);
    if (recent) return recent;
    const check = confirm(new Session(this.kube.with({ isUrgent: true }), ticket), ticket);
    this.checks.set(ticket.runId, check);
    return check;
  }
}

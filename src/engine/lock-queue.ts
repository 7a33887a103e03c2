import { Busy, Superseded, type RunRef } from '../protocol/failures.js';
import { LONG_WAIT } from '../protocol/waiting.js';
import { hasExpired, holderOf, type Lease } from '../release/lock.js';
import type { QueuedRun } from '../release/queue.js';
import type { RunLookup } from './contract.js';
import type { Goal } from './decide/goal.js';
import { finalizeIfEnded, mayBeOpen } from './locking.js';
import type { ReleaseAccess } from './release-access.js';

const POLL_MS = { first: 50, longest: 1000 };
/** How long a free lock is left to a run that is ahead. If its worker has died, another has taken over by then. */
const PRECEDENCE_MS = 2 * LONG_WAIT.heartbeatTimeoutMs;

/** One run's wait for its release. Those that wait take their turns in the order in which they started. */
export class LockQueue {
  private readonly overdue = new Set<string>();

  constructor(
    private readonly access: ReleaseAccess,
    private readonly run: QueuedRun,
    private readonly lookUp: RunLookup,
  ) {}

  /** Returns when it is this run's turn. `freed` means that it had to wait, so the release may have changed. */
  async waitForLock(goal: Goal): Promise<'free' | 'held' | 'freed'> {
    const { access, run } = this;
    const ifBusy = ifBusyOf(goal);
    let turn: { of: string; since: number } | undefined;
    for (let round = 0; ; round++) {
      const lease = await access.lock.read();
      const ahead = lease ? holderOf(lease) : ifBusy === 'wait' && (await this.firstAhead());
      if (!ahead) return round === 0 ? 'free' : 'freed';
      if (ahead.runId === run.runId) return 'held';
      if (round === 0 && ifBusy !== 'fail') await this.join(ifBusy === 'supersede');
      if (lease) await this.meet(lease, ifBusy);
      if (lease || turn?.of !== ahead.runId) turn = { of: ahead.runId, since: Date.now() };
      if (Date.now() - turn.since > PRECEDENCE_MS) this.overdue.add(ahead.runId);
      access.call.report?.(`waiting for workflow ${ahead.workflowId} to ${ifBusy === 'supersede' ? 'stop' : 'end'}`);
      await access.sleep(Math.min(POLL_MS.longest, POLL_MS.first * 1.3 ** round));
    }
  }

  /**
   * Leaves the queue, and marks the earlier runs that are still in it. The record cannot tell them of a later run that
   * changed nothing. Returns whether it wrote to the queue.
   */
  async goAhead(): Promise<boolean> {
    const { access, run } = this;
    const queued = await access.queue.read();
    const earlier = queued.filter(({ startedAt, overtakenBy }) => startedAt < run.startedAt && !overtakenBy);
    if (earlier.length > 0) await access.queue.markOvertaken(earlier, run);
    const wasQueued = queued.some(({ runId }) => runId === run.runId);
    if (wasQueued) await access.queue.leave(run.runId);
    return wasQueued || earlier.length > 0;
  }

  private async join(supersedes: boolean): Promise<void> {
    const { access, run, lookUp } = this;
    await access.queue.join({ ...run, supersedes }).finally(() => finalizeIfEnded(access, run, lookUp));
  }

  private async meet(lease: Lease, ifBusy: Goal['ifBusy']): Promise<void> {
    const { access, run } = this;
    const holder = holderOf(lease);
    const state = await this.lookUp(holder);
    if (state === 'closed' || (state !== 'open' && hasExpired(lease))) return access.lock.break(lease);
    if (ifBusy === 'wait' || state === 'cleaning-up') return;
    if (ifBusy === 'fail') throw new Busy(holder);
    if (holder.startedAt > run.startedAt)
      throw new Superseded(`A later run, workflow ${holder.workflowId}, holds the release.`);
    await access.lock.ask(lease, run);
  }

  private async firstAhead(): Promise<RunRef | undefined> {
    const { access, run } = this;
    const queued = await access.queue.read();
    for (const other of queued.filter(({ startedAt, supersedes }) => supersedes || startedAt < run.startedAt)) {
      if (!mayBeOpen(await this.lookUp(other))) await access.queue.leave(other.runId);
      else if (!other.overtakenBy && !this.overdue.has(other.runId)) return other;
    }
  }
}

export function ifBusyOf({ options, ifBusy }: Goal): Goal['ifBusy'] {
  return options.ifBusy ?? ifBusy;
}

/** No run undoes one that started later, except a rollback that has asked to come after the others. */
export function followsLaterRuns(goal: Goal): boolean {
  return Boolean(goal.restoresRevision) && ifBusyOf(goal) === 'wait';
}

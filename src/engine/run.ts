import { Superseded } from '../protocol/failures.js';
import { wantedBy, type Lease } from '../release/lock.js';
import type { ReleaseRecord } from '../release/record.js';
import type { Scene } from './compare/scene.js';
import type { Task, Ticket } from './contract.js';
import type { PlanIndex } from './plan-index.js';
import type { Session } from './session.js';

/** What a worker remembers of a run between its activities. Any worker can read it from the cluster again. */
export interface RunMemory {
  index: PlanIndex;
  record: ReleaseRecord;
}

/** One attempt at one task of an opened run. */
export class Run {
  readonly ticket: Ticket;
  readonly index: PlanIndex;
  /** How many objects this attempt has written or deleted. */
  wrote = 0;
  /** Whether every object of the step has been applied, by this attempt or an earlier one. */
  applied: boolean;
  private deadline?: number;

  constructor(
    readonly session: Session,
    readonly task: Task,
    private readonly memory: RunMemory,
  ) {
    this.ticket = task.ticket;
    this.index = memory.index;
    this.applied = task.applied ?? false;
  }

  /** Job marks and captures change during a run. Everything else in the record is as it was opened. */
  async scene({ isFresh }: { isFresh: boolean }): Promise<Scene> {
    const current = isFresh ? await this.session.records.read() : undefined;
    // A record that has gone with its namespace still says what was ours.
    const record = current?.version ? current.record : this.memory.record;
    const captures = record.revisions.find(({ number }) => number === this.ticket.revision)?.captures ?? {};
    return { session: this.session, index: this.index, record, captures, runId: this.ticket.runId };
  }

  /** To be called between reading and writing: a run that has lost its lock must not write. */
  confirm(): Promise<Lease | undefined> {
    return confirm(this.session, this.ticket);
  }

  update(change: (record: ReleaseRecord) => void): Promise<ReleaseRecord> {
    return this.session.records.update(change, () => this.confirm());
  }

  /** How much longer a wait may last. Patience is counted from the first wait, so writes do not use it up. */
  get patienceMs(): number {
    this.deadline ??= Date.now() + (this.task.patienceMs ?? Infinity);
    return this.deadline - Date.now();
  }
}

export async function confirm({ lock }: Session, { runId, unlocked }: Ticket): Promise<Lease | undefined> {
  if (unlocked) return undefined;
  const lease = await lock.confirm(runId);
  const asker = wantedBy(lease);
  if (asker) throw new Superseded(`This run was superseded by workflow ${asker}.`);
  return lease;
}

import { ApiError, isTransient } from '../../kube/errors.js';
import type { Step } from '../../plan/schema.js';
import { StepFailed, type StepFailure } from '../../protocol/failures.js';
import { distinct, InvalidInput, type Problem } from '../../protocol/problems.js';
import type { Lease } from '../../release/lock.js';
import type { ReleaseRecord } from '../../release/record.js';
import type { ActionInput, ActionResult, RunContext } from '../contract.js';
import { confirmLock } from '../lease-renewer.js';
import { ActionFailure, StillWaiting } from '../model/errors.js';
import type { PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import type { Action } from './index.js';

/** What a worker keeps of a run between its activities. Any worker can read it from the cluster again. */
export interface RunCache {
  index: PlanIndex;
  record: ReleaseRecord;
}

/** One attempt of one activity: its time, its lock, and what it has to report. */
export class Attempt {
  readonly context: RunContext;
  readonly index: PlanIndex;
  readonly warnings: Problem[] = [];
  /** How many objects this attempt has written or deleted. */
  wrote = 0;
  /** Whether every object of the step has been applied, by this attempt or an earlier one. */
  applied: boolean;
  private deadline?: number;

  constructor(
    readonly access: ReleaseAccess,
    readonly input: ActionInput,
    private readonly cached: RunCache,
  ) {
    this.context = input.ticket;
    this.index = cached.index;
    this.applied = input.applied ?? false;
  }

  get step(): Step {
    return this.index.step(this.input.step);
  }

  /** How much longer a wait may last. The time is counted from the first wait, so writes do not use it up. */
  get patienceMs(): number {
    this.deadline ??= Date.now() + (this.input.patienceMs ?? Infinity);
    return this.deadline - Date.now();
  }

  /** Job marks and captures change during a run. The rest of the record stays as it was committed. */
  async readRecord({ isFresh = true } = {}): Promise<ReleaseRecord> {
    const current = isFresh ? await this.access.records.read() : undefined;
    // A record that has gone with its namespace still says what was ours.
    return current?.version ? current.record : this.cached.record;
  }

  updateRecord(change: (record: ReleaseRecord) => ReleaseRecord): Promise<ReleaseRecord> {
    return this.access.records.update(change, () => this.confirmLock());
  }

  /** To be called between reading and writing: a run that has lost its lock must not write. */
  confirmLock(): Promise<Lease | undefined> {
    return confirmLock(this.access, this.context);
  }

  warn(message: string): void {
    if (!this.warnings.some((each) => each.message === message)) this.warnings.push({ message });
  }
}

/** Runs an action, and turns how it ended into what the workflow is told. */
export async function resultOf(
  input: ActionInput,
  action: Action,
  begin: () => Promise<Attempt>,
): Promise<ActionResult> {
  const { step, patienceMs } = input;
  let attempt: Attempt | undefined;
  const mask = (text: string): string => attempt?.index.mask(text) ?? text;
  const result = (waiting?: StepFailure): ActionResult => {
    const warnings = distinct(attempt?.warnings ?? []).map(({ message }) => ({ message: mask(message) }));
    return {
      ...(waiting && { waiting, ...(attempt?.applied && { applied: true }) }),
      wrote: attempt?.wrote ?? 0,
      ...(warnings.length > 0 && { warnings }),
    };
  };
  try {
    attempt = await begin();
    await action.run(attempt);
    return result();
  } catch (error) {
    if (isTransient(error) && patienceMs !== undefined) return result({ step, cause: mask(error.message) });
    if (isTransient(error)) throw Object.assign(error, { message: mask(error.message) });
    const isRefusal = error instanceof ApiError || error instanceof InvalidInput;
    const detail = error instanceof ActionFailure ? error.detail : isRefusal ? { cause: error.message } : undefined;
    if (!detail) throw error;
    const failure = { step, ...detail, cause: mask(detail.cause) };
    if (error instanceof StillWaiting) return result(failure);
    throw new StepFailed(failure);
  }
}

import type { Step } from '../../plan/schema.js';
import { keyOf, type ObjectRef } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { Lease } from '../../release/lock.js';
import type { ReleaseRecord } from '../../release/record.js';
import type { Abilities, ActionInput, ActionResult, RunContext, StepAction } from '../contract.js';
import { VERB_RULES } from '../decide/goal.js';
import type { Moment } from '../decide/outline.js';
import type { StepDecision } from '../decide/steps.js';
import { confirmLock } from '../locking.js';
import { ActionFailure, RECORD_LOST, StillWaiting, type FailureDetail } from '../model/errors.js';
import type { Masks } from '../model/mask.js';
import type { PlanIndex } from '../model/plan-index.js';
import { readMasks, readSecretValues } from '../observe/secrets.js';
import { safeText } from '../redaction.js';
import type { ReleaseAccess } from '../release-access.js';
import { RunCache } from '../run-cache.js';

const FREE_ROUNDS = 5;
const LONGEST_PAUSE_MS = 1000;

/** Something that a run does to the cluster. It must be safe to repeat, from any point and on any worker. */
export interface Action {
  /** The name of its activity, as the history shows it. */
  activity: string;
  /** Where in a step with phases it runs. In each of them by default. */
  moment?: Moment;
  /** How the history is to show it, if a step needs it. */
  neededBy?(step: StepDecision): Omit<StepAction, 'activity'> | undefined;
  /** Returns when it is done. Throws `StillWaiting` if the attempt's time is up first. */
  run(attempt: Attempt): Promise<void>;
  inputOf?(given: ActionInput): ActionInput;
}

/** One attempt of one activity: its time, its lock, and what it has to report. */
export class Attempt {
  readonly context: RunContext;
  index: PlanIndex;
  readonly warnings: Problem[] = [];
  readonly kept: string[] = [];
  /** How many objects this attempt has written or deleted. */
  wrote = 0;
  /** Whether every object of the step has been applied, by this attempt or an earlier one. */
  applied: boolean;
  /** Set while the action times something in memory, such as a pod's grace. */
  isTiming = false;
  decided?: ActionResult['decided'];
  notRolledOut: string[] = [];
  private deadline?: number;
  private masking?: Promise<Masks>;
  private readonly otherSecrets = new Map<string, ObjectRef>();

  constructor(
    readonly access: ReleaseAccess,
    readonly input: ActionInput,
    private readonly cached: RunCache,
    readonly abilities: Abilities,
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
    if (this.access.call.impatience?.aborted) return 0;
    this.deadline ??= Date.now() + (this.input.patienceMs ?? Infinity);
    return this.deadline - Date.now();
  }

  /** Job marks, captures and UIDs change during a run. The rest of the record stays as it was committed. */
  async readRecord({ isFresh = true } = {}): Promise<ReleaseRecord> {
    const { record } = isFresh && this.context.verb !== 'test' ? await this.access.records.read() : this.cached;
    if (record.openedBy === this.context.runId) return record;
    // A record that has gone with its namespace still says what was ours.
    if (VERB_RULES[this.context.verb].endsRelease) return this.cached.record;
    await this.confirmLock();
    throw new ActionFailure({ cause: RECORD_LOST });
  }

  /** Brings the index up to date with what earlier steps have rendered and recorded, as this record has it. */
  async refresh(record?: ReleaseRecord): Promise<void> {
    if (!this.cached.isFinal)
      this.index = await this.cached.indexAt(this.access.store, record ?? (await this.readRecord()));
  }

  async updateRecord(change: (record: ReleaseRecord) => ReleaseRecord): Promise<void> {
    // A test is no part of its release.
    if (this.context.verb === 'test') return;
    const record = await this.access.records.update(change, () => this.confirmLock());
    if (record.openedBy === this.context.runId) this.cached.record = record;
  }

  /** To be called between reading and writing: a run that has lost its lock must not write. */
  confirmLock(): Promise<Lease | undefined> {
    return confirmLock(this.access, this.context);
  }

  /** Sleeps before the next round of a loop, longer each time. Throws `StillWaiting` once the attempt's time is up. */
  async pause(round: number, detail: FailureDetail): Promise<void> {
    // The first few rounds are free, since a conflict with a controller is common and passes at once.
    if (round >= FREE_ROUNDS) await this.stillWaiting(detail);
    await this.access.sleep(Math.min(LONGEST_PAUSE_MS, 2 ** round));
  }

  /** Reports why the action is not done, and ends the attempt if its time is up. */
  async stillWaiting(
    detail: FailureDetail,
    reason = [detail.object, detail.cause].filter(Boolean).join(': '),
  ): Promise<void> {
    if (this.patienceMs <= 0) throw new StillWaiting(detail);
    const { report } = this.access.call;
    report?.(safeText(reason, (await this.masks()).text), this.isTiming);
  }

  warn(message: string): void {
    if (!this.warnings.some((each) => each.message === message)) this.warnings.push({ message });
  }

  /** Says that an object which was to be deleted stays. */
  keep(object: string, reason: string): void {
    this.kept.push(object);
    this.warn(`${object} is kept: ${reason}`);
  }

  /** Masks that know the release's secrets, and from now on those of `secrets` too. */
  masks(secrets: ObjectRef[] = []): Promise<Masks> {
    const known = this.otherSecrets.size;
    for (const ref of secrets) this.otherSecrets.set(keyOf(ref), ref);
    if (this.otherSecrets.size > known) this.masking = undefined;
    this.masking ??= readSecretValues(this.access, this.index, [...this.otherSecrets.values()]).then((values) =>
      readMasks(this.access, this.index, this.cached.record, values),
    );
    return this.masking;
  }
}

/** More objects than this take too long for a local activity. */
const LARGE_STEP = 50;

export function sizeOf(step: Step): { isLarge?: true } {
  return step.objects.length > LARGE_STEP ? { isLarge: true } : {};
}

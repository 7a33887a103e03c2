import { groupBy, mapValues, valueAt } from '../../collections.js';
import type { Members } from '../../plan/members.js';
import type { Step } from '../../plan/schema.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_GRACE } from '../../protocol/workflows.js';
import type { Roll } from '../../release/record.js';
import { Attempt } from '../actions/attempt.js';
import { PodMonitor } from '../actions/pod-monitor.js';
import { WatchSet } from '../actions/watch-set.js';
import { withRoll } from '../decide/members.js';
import { ActionFailure, NextRound, Outdated } from '../model/errors.js';
import { safeText } from '../redaction.js';
import type { Member } from './lineup.js';
import { Workloads } from './workloads.js';

const TICK_MS = 500;
const RECORD_WAIT_MS = 3000;
const ASK_AGAIN_MS = { first: 100, longest: 2000 };
/** Members that go faster than this share an activity, which keeps the history short. */
const SHORTEST_ROUND_MS = 1000;

/** Why the roll cannot go on now. */
export class Held extends Error {
  constructor(
    readonly member: Member | undefined,
    cause: string,
    readonly byGate = false,
  ) {
    super(cause);
  }
}

/** One attempt's part in a roll: what it sees, what it records, and how it waits. */
export class Rolling {
  readonly members: Members;
  readonly workloads: Workloads;
  readonly monitor: PodMonitor;
  private readonly startedAt = Date.now();
  private recordedAt = Date.now();
  roll!: Roll;
  lineup: Member[] = [];
  /** How often in a row a gate has held. */
  refusals = 0;
  /** The UIDs of the pods that this attempt has stopped, which the watch may still show. */
  readonly stopped = new Set<string | undefined>();
  readonly upSince = new Map<string, number>();
  nodes?: Map<string, KubeObject>;

  constructor(
    readonly attempt: Attempt,
    readonly step: Step,
    private readonly watches: WatchSet,
  ) {
    this.members = step.members ?? {};
    this.workloads = new Workloads(attempt, step, watches);
    this.monitor = new PodMonitor(watches, toMilliseconds(step.grace ?? DEFAULT_GRACE));
  }

  look(): void {
    const lineup = this.workloads.lineup(this.roll);
    const isStale = ({ pod }: Member): boolean =>
      pod !== undefined && this.stopped.has(pod.metadata.uid) && !pod.metadata.deletionTimestamp;
    if (!lineup || lineup.some(isStale))
      throw new Held(undefined, 'Kubernetes has yet to take note of the last change');
    const edited = lineup.find(
      ({ live, workload: { revision } }) => revision && live && revision !== updateRevisionOf(live),
    );
    if (edited)
      throw new ActionFailure({
        object: labelOf(edited.workload),
        cause: 'someone changed its pod template during the run',
      });
    this.lineup = lineup;
  }

  async record(fields: Partial<Roll>): Promise<void> {
    this.roll = { ...this.roll, held: undefined, ...fields };
    this.recordedAt = Date.now();
    const staying = groupBy(
      this.lineup.filter(({ course }) => course === 'stays'),
      ({ key }) => key,
    );
    const sizes = mapValues(this.roll.workloads, (_, key) => staying.get(key)?.length ?? 0);
    await this.attempt.updateRecord((record) => withRoll(record, this.step.name, this.roll, sizes));
  }

  async patiently<T>(task: () => Promise<T>): Promise<T> {
    const { attempt } = this;
    for (let round = 0; ; round++) {
      try {
        const result = await task();
        this.refusals = 0;
        return result;
      } catch (error) {
        if (error instanceof Outdated)
          await attempt.pause(round, { object: error.message, cause: 'it keeps changing' });
        else if (error instanceof Held) await this.report(error).then(() => this.pauseAfter(error));
        else throw error;
      }
    }
  }

  private async pauseAfter({ byGate }: Held): Promise<void> {
    const { access } = this.attempt;
    if (byGate) return access.sleep(Math.min(ASK_AGAIN_MS.longest, ASK_AGAIN_MS.first * 2 ** this.refusals++));
    await this.watches.nextChange(TICK_MS);
    // Each look takes in every member, so a large step lets changes gather.
    await access.sleep(this.lineup.length / 50);
  }

  /** Ends the activity, if the workflow has yet to learn that this member's timeout begins, or which gate holds it. */
  announce(member: Member, cause: string, byGate = false): void {
    const { step, round } = this.attempt.input;
    const isNews = round?.number !== this.roll.left || (byGate && !round.isHeld);
    if (isNews && step === this.step.name && Date.now() - this.startedAt > SHORTEST_ROUND_MS)
      throw new NextRound({ number: this.roll.left, isHeld: byGate }, { object: this.nameOf(member), cause });
  }

  async report({ member, message: cause, byGate }: Held, { isBusy = false } = {}): Promise<void> {
    const { attempt } = this;
    const detail = { object: member && this.nameOf(member), cause };
    if (member && !isBusy && !attempt.input.isLastLook) this.announce(member, cause, byGate);
    if (member && Date.now() - this.recordedAt > RECORD_WAIT_MS)
      await this.recordWait(`member ${member.name}: ${cause}`);
    attempt.isTiming = isBusy || this.monitor.isTiming;
    // Once the time is up, the cause to report is why the action does not pass.
    if (!isBusy || attempt.patienceMs > 0) await attempt.stillWaiting(detail);
  }

  /** For `status`, which reads only the cluster. */
  private async recordWait(reason: string): Promise<void> {
    const held = safeText(reason, (await this.attempt.masks()).text);
    if (held !== this.roll.held) await this.record({ held });
  }

  nameOf({ name }: Member): string {
    const { total, left } = this.roll;
    return `member ${name} (${total - left} of ${total} done)`;
  }
}

export function updateRevisionOf(set: KubeObject): string {
  return String(valueAt(set, ['status', 'updateRevision']));
}

import type { Context } from '@temporalio/activity';
import type { Heartbeat } from '../protocol/progress.js';
import { LONG_WAIT, type WaitPhase } from '../protocol/waiting.js';

const TICK_MS = 500;
/** A wait that times something in memory keeps its activity, but not for so long that its heartbeats add up. */
const LONGEST_TIMING_MS = 5 * 60_000;

export interface Pace {
  phase?: WaitPhase;
  /** Whether Temporal wants the activity to stop. Asking is free, where a heartbeat is billed. */
  isToStop?: () => Promise<boolean>;
}

/** Heartbeats for one attempt of an activity, as often as its phase needs. */
export class Heartbeats {
  /** Aborted when the activity is to end, so that its wait can go on in one with fewer heartbeats. */
  readonly firstMinute = new AbortController();
  details?: Heartbeat;
  private isTiming = false;
  private isAsking = false;
  private sentAt = 0;
  private readonly startedAt = Date.now();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);

  constructor(
    private readonly context: Pick<Context, 'heartbeat'>,
    private readonly pace: Pace,
  ) {}

  report(details: Heartbeat, isTiming = false): void {
    // The first reason is sent at once.
    if (!this.details) this.sentAt = 0;
    [this.details, this.isTiming] = [details, isTiming];
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    const { phase } = this.pace;
    if (phase !== 'long' || Date.now() - this.sentAt >= LONG_WAIT.heartbeatMs) this.send();
    else if (!this.isAsking) void this.sendIfToStop();
    const endsAfterMs = this.isTiming ? LONGEST_TIMING_MS : LONG_WAIT.afterMs;
    if (phase === 'first-minute' && this.details && Date.now() - this.startedAt >= endsAfterMs)
      this.firstMinute.abort();
  }

  /** A cancellation arrives only in the answer to a heartbeat. */
  private async sendIfToStop(): Promise<void> {
    this.isAsking = true;
    if (await this.pace.isToStop?.().catch(() => false)) this.send();
    this.isAsking = false;
  }

  private send(): void {
    this.sentAt = Date.now();
    this.context.heartbeat(this.details);
  }
}

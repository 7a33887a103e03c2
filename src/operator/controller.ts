import { hasCode } from '../kube/errors.js';
import type { KubeObject } from '../protocol/objects.js';
import type { Context } from './context.js';
import { faultOf } from './faults.js';
import type { Kind } from './kinds.js';
import { Reconciler } from './reconciler.js';
import { Resource } from './resource.js';
import type { Phase } from './status.js';

const RETRY_MS = { first: 250, longest: 10_000 };
/** Two operators that disagree on a status then take turns slowly. */
const STATUS_ONLY_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Schedules one resource's passes: one at a time, and always another after any wake-up. */
export class Controller {
  private readonly reconciler: Reconciler;
  private wakeAt = Infinity;
  private timer?: NodeJS.Timeout;
  private isPassing = false;
  private isStopped = false;
  private errors = 0;
  private seen?: string;

  constructor(context: Context, kind: Kind, object: KubeObject) {
    const resource = new Resource(context, object as Resource['object']);
    this.reconciler = new Reconciler(resource, kind, (afterMs) => this.wake(afterMs));
  }

  get phase(): Phase | undefined {
    return this.reconciler.phase;
  }

  notice({ metadata: { generation, annotations, finalizers, deletionTimestamp } }: KubeObject): void {
    const seen = JSON.stringify([generation, annotations, finalizers, deletionTimestamp]);
    this.wake(seen === this.seen ? STATUS_ONLY_MS : 0);
    this.seen = seen;
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
    if (!this.isPassing) this.reconciler.close();
  }

  private wake(afterMs: number): void {
    this.wakeAt = Math.min(this.wakeAt, Date.now() + afterMs);
    if (this.isPassing || this.isStopped) return;
    clearTimeout(this.timer);
    const delay = Math.min(LONGEST_TIMER_MS, Math.max(0, this.wakeAt - Date.now()));
    this.timer = setTimeout(() => void this.pass(), delay);
  }

  private async pass(): Promise<void> {
    [this.isPassing, this.wakeAt] = [true, Infinity];
    const next = await this.reconciler.pass().then(
      (afterMs) => ((this.errors = 0), afterMs),
      (error: unknown) => this.afterError(error),
    );
    this.isPassing = false;
    if (this.isStopped) this.reconciler.close();
    else this.wake(next);
  }

  private afterError(error: unknown): number {
    // Someone else wrote first, which is how two operators agree.
    if (!hasCode(error, 404, 409) && !this.isStopped) this.reconciler.resource.log('warn', faultOf(error).message);
    return Math.min(RETRY_MS.longest, RETRY_MS.first * 2 ** this.errors++);
  }
}

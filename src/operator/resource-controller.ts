import { hasCode } from '../kube/errors.js';
import type { KubeObject } from '../protocol/objects.js';
import { summarizeError } from './errors.js';
import type { Kind } from './kinds.js';
import { Reconciler } from './reconciler.js';
import { Resource, type OperatorContext } from './resource.js';
import type { Phase } from './status.js';

const RETRY_MS = { first: 250, longest: 10_000 };
/** A change of the status alone is reconciled late, so two operators that disagree on it do not spin. */
const STATUS_ONLY_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Schedules one resource's reconciles. One runs at a time, and an event during it causes another. */
export class ResourceController {
  private readonly reconciler: Reconciler;
  private dueAt = Infinity;
  private timer?: NodeJS.Timeout;
  private isReconciling = false;
  private isStopped = false;
  private errors = 0;
  private seen?: string;

  constructor(context: OperatorContext, kind: Kind, object: KubeObject) {
    const resource = new Resource(context, object as Resource['object']);
    this.reconciler = new Reconciler(resource, kind, (afterMs) => this.enqueue(afterMs));
  }

  get phase(): Phase | undefined {
    return this.reconciler.phase;
  }

  onUpdate({ metadata: { generation, annotations, finalizers, deletionTimestamp } }: KubeObject): void {
    const seen = JSON.stringify([generation, annotations, finalizers, deletionTimestamp]);
    this.enqueue(seen === this.seen ? STATUS_ONLY_MS : 0);
    this.seen = seen;
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
    if (!this.isReconciling) this.reconciler.close();
  }

  private enqueue(afterMs: number): void {
    this.dueAt = Math.min(this.dueAt, Date.now() + afterMs);
    if (this.isReconciling || this.isStopped) return;
    clearTimeout(this.timer);
    const delay = Math.min(LONGEST_TIMER_MS, Math.max(0, this.dueAt - Date.now()));
    this.timer = setTimeout(() => void this.reconcile(), delay);
  }

  private async reconcile(): Promise<void> {
    [this.isReconciling, this.dueAt] = [true, Infinity];
    const next = await this.reconciler.reconcile().then(
      (afterMs) => ((this.errors = 0), afterMs),
      (error: unknown) => this.backOffAfter(error),
    );
    this.isReconciling = false;
    if (this.isStopped) this.reconciler.close();
    else this.enqueue(next);
  }

  private backOffAfter(error: unknown): number {
    // A conflict is normal when two operators serve one resource, so it is not logged.
    if (!hasCode(error, 404, 409) && !this.isStopped)
      this.reconciler.resource.log('warn', summarizeError(error).message);
    return Math.min(RETRY_MS.longest, RETRY_MS.first * 2 ** this.errors++);
  }
}

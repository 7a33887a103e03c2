import { isTransient } from '../../kube/errors.js';
import type { Kube, Selection } from '../../kube/kube.js';
import type { KubeObject } from '../../protocol/objects.js';

const RETRY_MS = 250;
/** A longer delay overflows a timer, which then fires at once. */
const LONGEST_SLEEP_MS = 3_600_000;
/** A write that races with a deletion fails once or twice. */
const FAILURES_BORNE = 8;

/** Looks after one object: one pass at a time, and another after a change, an error or a delay that it asked for. */
export abstract class Reconciler<T extends KubeObject> {
  object?: T;
  private inputs?: string;
  private timer?: NodeJS.Timeout;
  private busy = false;
  private stale = false;
  private failures = 0;

  constructor(private readonly onError: (error: unknown) => void) {}

  update(object: T): void {
    const inputs = JSON.stringify(this.inputsOf(object));
    this.object = object;
    if (inputs !== this.inputs) this.wake();
    this.inputs = inputs;
  }

  wake(): void {
    this.stale = true;
    if (!this.busy) void this.work();
  }

  stop(): void {
    this.object = undefined;
    clearTimeout(this.timer);
  }

  /** Returns the time of its next pass, if it wants one. */
  protected abstract reconcile(object: T): Promise<number | undefined>;

  protected inputsOf(object: T): unknown {
    return object.metadata.resourceVersion;
  }

  private async work(): Promise<void> {
    this.busy = true;
    clearTimeout(this.timer);
    let wakeAt = Infinity;
    while (this.stale && this.object) {
      this.stale = false;
      try {
        wakeAt = (await this.reconcile(this.object)) ?? Infinity;
        this.failures = 0;
      } catch (error) {
        if (!isTransient(error) && ++this.failures === FAILURES_BORNE) this.onError(error);
        wakeAt = Date.now() + RETRY_MS;
      }
    }
    this.busy = false;
    if (this.object && wakeAt < Infinity) {
      this.timer = setTimeout(() => this.wake(), Math.min(LONGEST_SLEEP_MS, Math.max(0, wakeAt - Date.now())));
    }
  }
}

/** Keeps a reconciler for each object of a selection that `make` takes on. The map is live, and by UID. */
export function reconcileEach<T extends KubeObject>(
  kube: Kube,
  selection: Selection,
  make: (object: T) => Reconciler<T> | undefined,
): Map<string | undefined, Reconciler<T>> {
  const reconcilers = new Map<string | undefined, Reconciler<T>>();
  const drop = (uid: string | undefined): void => {
    reconcilers.get(uid)?.stop();
    reconcilers.delete(uid);
  };
  const see = (object: KubeObject): void => {
    const reconciler = reconcilers.get(object.metadata.uid) ?? make(object as T);
    if (reconciler) reconcilers.set(object.metadata.uid, reconciler);
    reconciler?.update(object as T);
  };
  const { watch } = kube.watch(selection, (change) => {
    if (change) return change.type === 'DELETED' ? drop(change.object.metadata.uid) : see(change.object);
    const listed = new Set([...watch.objects.values()].map(({ metadata }) => metadata.uid));
    for (const uid of reconcilers.keys()) if (!listed.has(uid)) drop(uid);
    watch.objects.forEach(see);
  });
  return reconcilers;
}

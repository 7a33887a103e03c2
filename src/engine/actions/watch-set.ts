import { remembered } from '../../collections.js';
import { ApiError } from '../../kube/errors.js';
import type { Selection } from '../../kube/kube.js';
import type { Subscription, Watch, WatchListener } from '../../kube/watch.js';
import type { KubeObject, ObjectRef } from '../../protocol/objects.js';
import { LABELS } from '../../release/marks.js';
import type { ReleaseAccess } from '../release-access.js';

/** The watches of one wait. They are shared with every other wait for the same kind and namespace. */
export class WatchSet {
  private readonly subscriptions = new Map<string, Subscription>();
  /** Of our objects, only those that this wait has asked about wake it. */
  private readonly awaited = new Set<string>();
  private hasChanged = false;
  private wake?: () => void;

  constructor(private readonly access: ReleaseAccess) {}

  /** A watch whose changes do not wake the wait. */
  passive(selection: Selection): Watch {
    return this.watch(selection, () => undefined);
  }

  /** All that a passive watch shows, once it has synced. */
  listed(selection: Selection): KubeObject[] | undefined {
    const watch = refusing(this.passive(selection));
    return watch.synced ? [...watch.objects.values()] : undefined;
  }

  /** Like `listed`, but its changes wake the wait. */
  followed(selection: Selection): KubeObject[] | undefined {
    const watch = this.checked(selection);
    return watch.synced && !watch.error ? [...watch.objects.values()] : undefined;
  }

  /** One of the release's objects, or undefined if the watch does not show it. */
  ours({ apiVersion, kind, namespace, name }: ObjectRef): { watch: Watch; seen?: KubeObject } {
    this.awaited.add(name);
    const watch = this.checked({ apiVersion, kind, namespace, labelSelector: LABELS.release }, this.awaited);
    return { watch, seen: watch.get({ name, namespace }) };
  }

  /** Anyone's object. */
  named({ apiVersion, kind, namespace, name }: ObjectRef): { watch: Watch; seen?: KubeObject } {
    const escaped = name.replace(/[\\,=]/g, '\\$&');
    const watch = this.checked({ apiVersion, kind, namespace, fieldSelector: `metadata.name=${escaped}` });
    const [seen] = watch.objects.values();
    return { watch, seen };
  }

  /** Returns when something has changed, or after the given time. */
  async nextChange(ms: number): Promise<void> {
    const { signal } = this.access.call;
    if (!this.hasChanged && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (this.wake = (): void => {
          clearTimeout(timer);
          signal?.removeEventListener('abort', wake);
          resolve();
        });
        const timer = setTimeout(wake, ms);
        signal?.addEventListener('abort', wake);
      });
    }
    this.hasChanged = false;
    signal?.throwIfAborted();
  }

  close(): void {
    for (const subscription of this.subscriptions.values()) subscription.close();
  }

  private checked(selection: Selection, names?: Set<string>): Watch {
    return refusing(
      this.watch(selection, (change) => {
        if (change && names && !names.has(change.object.metadata.name)) return;
        this.hasChanged = true;
        this.wake?.();
      }),
    );
  }

  private watch(selection: Selection, listener: WatchListener): Watch {
    return remembered(this.subscriptions, JSON.stringify(selection), () => this.access.kube.watch(selection, listener))
      .watch;
  }
}

/** A server that is starting refuses everyone for a moment, so only a watch that never worked is given up. */
function refusing(watch: Watch): Watch {
  if (!watch.synced && watch.error instanceof ApiError && !watch.error.isTransient) throw watch.error;
  return watch;
}

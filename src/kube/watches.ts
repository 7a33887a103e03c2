import { Watch, type WatchListener, type WatchSource } from './watch.js';

export interface Subscription {
  watch: Watch;
  close(): void;
}

/** An idle watch stays open this long, because the next step usually wants the same one. */
const LINGER_MS = 2000;

/** Shares one watch among all who want the same objects, and closes it when nobody does. */
export class Watches {
  private readonly open = new Map<string, { watch: Watch; idle?: NodeJS.Timeout }>();

  get size(): number {
    return this.open.size;
  }

  subscribe(key: string, source: WatchSource, listener: WatchListener): Subscription {
    const shared = this.open.get(key) ?? { watch: new Watch(source) };
    this.open.set(key, shared);
    clearTimeout(shared.idle);
    const { watch } = shared;
    // A function of its own, since one listener may subscribe twice.
    const own: WatchListener = (change) => listener(change);
    watch.listeners.add(own);
    const close = (): void => {
      if (!watch.listeners.delete(own) || watch.listeners.size > 0) return;
      shared.idle = setTimeout(() => {
        watch.stop();
        this.open.delete(key);
      }, LINGER_MS).unref();
    };
    return { watch, close };
  }

  close(): void {
    for (const { watch } of this.open.values()) watch.stop();
    this.open.clear();
  }
}

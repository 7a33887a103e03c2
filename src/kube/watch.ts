import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../protocol/objects.js';
import { ApiError, hasCode, type Status } from './errors.js';

export type WatchEvent = { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject };

export interface Listing {
  items: KubeObject[];
  resourceVersion: string;
}

export interface WatchSource {
  list(signal: AbortSignal): Promise<Listing>;
  open(resourceVersion: string, timeoutSeconds: number, signal: AbortSignal): Promise<AsyncIterable<string>>;
}

/** Called after each change with the object that changed, or with nothing after a fresh listing or an error. */
export type WatchListener = (change?: WatchEvent) => void;

/** The server ends each watch after this long. One that outlives it has gone silent. */
const WATCH_SECONDS = 20;
const OVERDUE_SECONDS = 3;
const MAX_BACKOFF_MS = 5000;

/** A live copy of a set of objects. It lists, watches, and recovers from any error until it is stopped. */
export class Watch {
  /** By `namespace/name`; see {@link get}. */
  readonly objects = new Map<string, KubeObject>();
  readonly listeners = new Set<WatchListener>();
  /** Whether the first listing has arrived. Until then, absence means nothing. */
  synced = false;
  /** Why the copy may be stale. */
  error: unknown;
  private readonly stopping = new AbortController();

  constructor(private readonly source: WatchSource) {
    void this.run(this.stopping.signal);
  }

  get(ref: { name: string; namespace?: string }): KubeObject | undefined {
    return this.objects.get(slotOf(ref));
  }

  stop(): void {
    this.stopping.abort();
  }

  private async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      try {
        let version = await this.list(signal);
        for (;;) {
          const started = Date.now();
          version = await this.follow(version, signal);
          failures = 0;
          // A proxy that closes every watch at once must not make this a busy loop.
          await sleep(Math.max(0, started + 200 - Date.now()), undefined, { signal });
        }
      } catch (error) {
        if (signal.aborted) return;
        if (!hasCode(error, 410)) this.error = error;
        this.notify();
        const backoffMs = Math.min(MAX_BACKOFF_MS, 50 * 2 ** failures++);
        const askedMs = error instanceof ApiError ? error.retryAfterMs : 0;
        await sleep(Math.max(backoffMs, askedMs), undefined, { signal }).catch(() => undefined);
      }
    }
  }

  private async list(signal: AbortSignal): Promise<string> {
    const { items, resourceVersion } = await this.source.list(signal);
    this.objects.clear();
    for (const item of items) this.objects.set(slotOf(item.metadata), item);
    this.synced = true;
    this.error = undefined;
    this.notify();
    return resourceVersion;
  }

  /** Applies events until the server ends the watch, and returns the version to resume from. */
  private async follow(version: string, signal: AbortSignal): Promise<string> {
    const connection = new AbortController();
    const abort = (): void => connection.abort(new Error('the watch went silent'));
    const overdue = setTimeout(abort, (WATCH_SECONDS + OVERDUE_SECONDS) * 1000);
    signal.addEventListener('abort', abort);
    try {
      signal.throwIfAborted();
      for await (const line of linesOf(await this.source.open(version, WATCH_SECONDS, connection.signal))) {
        const event = JSON.parse(line) as WatchEvent | { type: 'ERROR'; object: Status };
        if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, event.object);
        version = event.object.metadata.resourceVersion ?? version;
        if (event.type === 'BOOKMARK') continue;
        if (event.type === 'DELETED') this.objects.delete(slotOf(event.object.metadata));
        else this.objects.set(slotOf(event.object.metadata), event.object);
        this.notify(event);
      }
      return version;
    } finally {
      clearTimeout(overdue);
      signal.removeEventListener('abort', abort);
    }
  }

  private notify(change?: WatchEvent): void {
    for (const listener of this.listeners) listener(change);
  }
}

function slotOf({ name, namespace = '' }: { name: string; namespace?: string }): string {
  return `${namespace}/${name}`;
}

/** Unlike `readline`, this does not split at the Unicode line separators that JSON strings may hold. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines.filter(Boolean);
  }
}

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

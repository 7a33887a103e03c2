import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../protocol/objects.js';
import { Kube, type Selection } from './kube.js';

const KEPT_OPEN_MS = 30_000;

/** A list from a watch, which stays open for a while, so that asking again and again costs the server nothing. */
export async function listWatched(kube: Kube, selection: Selection, signal: AbortSignal): Promise<KubeObject[]> {
  const subscription = kube.watch(selection, () => undefined);
  setTimeout(() => subscription.close(), KEPT_OPEN_MS).unref();
  const { watch } = subscription;
  while (!watch.synced && !watch.error) await sleep(10, undefined, { signal });
  if (watch.error) throw watch.error as Error;
  return [...watch.objects.values()];
}

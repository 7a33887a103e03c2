import type { KubeObject } from '../protocol/objects.js';

interface CoreEvent {
  involvedObject?: { kind?: string; name?: string; uid?: string; fieldPath?: string };
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string };
}

export interface PodEvent {
  reason: string;
  message: string;
  container?: string;
  time: number;
}

/** Newest first. A StatefulSet reuses its pods' names, so the UID decides wherever an event gives one. */
export function eventsAbout({ kind, metadata }: KubeObject, events: Iterable<KubeObject>): PodEvent[] {
  const found: PodEvent[] = [];
  for (const event of events as Iterable<CoreEvent>) {
    const { involvedObject: about = {}, reason = '', message = '' } = event;
    if (about.uid ? about.uid !== metadata.uid : about.kind !== kind || about.name !== metadata.name) continue;
    found.push({
      reason,
      message: message.trim(),
      container: /\{(.+)\}/.exec(about.fieldPath ?? '')?.[1],
      time: Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? '') || 0,
    });
  }
  return found.sort((a, b) => b.time - a.time);
}

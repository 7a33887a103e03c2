import { isMapping } from './objects.js';

/**
 * A wait heartbeats often at first, so that a dead worker is noticed in seconds. Temporal Cloud bills each heartbeat,
 * so a wait that lasts ends its activity, and goes on in one that heartbeats seldom.
 */
export const LONG_WAIT = { afterMs: 60_000, heartbeatMs: 30_000, heartbeatTimeoutMs: 60_000 };

/** An activity's last argument, which says which part of a wait it is. Without it, it heartbeats often to the end. */
export type WaitPhase = 'first-minute' | 'long';

/** The result of an activity whose first minute is over. */
export interface WaitGoesOn {
  stillWaiting: string;
}

export function goesOn(result: unknown): result is WaitGoesOn {
  return isMapping(result) && typeof result.stillWaiting === 'string';
}

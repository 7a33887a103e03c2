import type { Activities } from '../activities/index.js';
import { goesOn, LONG_WAIT, type WaitGoesOn, type WaitPhase } from '../protocol/waiting.js';
import { regular, type RegularOptions } from './activities.js';
import { isCurrentRelease } from './versions.js';

/**
 * Runs an activity that may wait for long. If it still waits after a minute, it runs again with few heartbeats, for
 * the rest of its timeout, and `onLongWait` is told why.
 */
export function waitWith<Result>(
  summary: string,
  options: RegularOptions,
  call: (activities: Activities, phase?: WaitPhase) => Promise<Result | WaitGoesOn>,
  onLongWait?: (reason: string) => void,
): Promise<Result> {
  if (!isCurrentRelease()) return call(regular(summary, options)) as Promise<Result>;
  const startedAt = Date.now();
  return call(regular(summary, options), 'first-minute').then((result) => {
    if (!goesOn(result)) return result;
    onLongWait?.(result.stillWaiting);
    const timeoutMs = options.timeoutMs && options.timeoutMs - (Date.now() - startedAt);
    const seldom = { ...options, timeoutMs, heartbeatTimeoutMs: LONG_WAIT.heartbeatTimeoutMs };
    return call(regular(`${summary}, continued`, seldom), 'long') as Promise<Result>;
  });
}

import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import type { KubeObject } from '../protocol/objects.js';

/** Not in the status, which an upstream CRD would prune. */
export const ATTEMPT = 'falsework.dev/last-run';

const faultSchema = z.object({ reason: z.string(), message: z.string() });
const attemptSchema = z.object({
  /** Only the end of a workflow ID, so that an edit cannot point at another release's run. */
  id: z.string().regex(/^[0-9a-f]{12}$/),
  /** A digest of what the run is to bring about. */
  goal: z.string(),
  cause: z.enum(['change', 'retry', 'drift']),
  /** In a row, for this goal. */
  failures: z.int().min(0),
  endedAt: z.iso.datetime().optional(),
  /** Why the latest run that ended for this goal failed. */
  fault: faultSchema.optional(),
});

export type Fault = z.output<typeof faultSchema>;
/** A resource's latest run. It is written by compare-and-swap before the run starts, so only one operator's counts. */
export type Attempt = z.output<typeof attemptSchema>;

export interface Pace {
  /** Between a success and the deploy that repairs drift. */
  intervalMs: number;
  /** After the first failure. It doubles with each, up to the interval. */
  retryMs: number;
}

/** One that cannot be read counts as none, which costs a deploy that finds nothing to do. */
export function attemptOf({ metadata }: KubeObject): Attempt | undefined {
  try {
    return attemptSchema.parse(JSON.parse(metadata.annotations?.[ATTEMPT] ?? ''));
  } catch {
    return undefined;
  }
}

/** When the next run for the same goal is to start. */
export function dueAt({ endedAt, failures }: Attempt, { intervalMs, retryMs }: Pace): number {
  if (!endedAt) return Infinity;
  const backOff = Math.min(retryMs * 2 ** (failures - 1), Math.max(intervalMs, retryMs));
  return Date.parse(endedAt) + (failures > 0 ? backOff : intervalMs);
}

/** The attempt that is called for now, which is the last one itself until another is due. */
export function nextAttempt(last: Attempt | undefined, goal: string, pace: Pace, now: number): Attempt {
  const id = randomBytes(6).toString('hex');
  if (last?.goal !== goal) return { id, goal, cause: 'change', failures: 0 };
  if (now < dueAt(last, pace)) return last;
  return { id, goal, cause: last.fault ? 'retry' : 'drift', failures: last.failures, fault: last.fault };
}

export function ended(attempt: Attempt, fault: Fault | undefined, now: number): Attempt {
  return { ...attempt, endedAt: new Date(now).toISOString(), failures: fault ? attempt.failures + 1 : 0, fault };
}

import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import type { KubeObject } from '../protocol/objects.js';

/** An annotation and not a status field, because an upstream CRD would prune the field. */
export const LAST_RUN = 'falsework.dev/last-run';

const errorSchema = z.object({ reason: z.string(), message: z.string() });
const annotationSchema = z.object({
  /** Only the end of a workflow ID, so that an edit cannot point at another release's run. */
  id: z.string().regex(/^[0-9a-f]{12}$/),
  /** The digest of the desired state that the run deploys. */
  goal: z.string(),
  cause: z.enum(['change', 'retry', 'drift']),
  /** How many runs in a row have failed for this desired state. */
  failures: z.int().min(0),
  endedAt: z.iso.datetime().optional(),
  /** The error of the last run that ended for this desired state, if it failed. */
  fault: errorSchema.optional(),
});

export type ErrorSummary = z.output<typeof errorSchema>;
/** A resource's latest run. It is written by compare-and-swap before the run starts, so only one operator's counts. */
export type RunAnnotation = z.output<typeof annotationSchema>;

export interface Intervals {
  /** Between a success and the deploy that repairs drift. */
  intervalMs: number;
  /** After the first failure. It doubles with each, up to the interval. */
  retryMs: number;
}

/** A damaged annotation counts as none. That only costs one deploy, which finds nothing to do. */
export function lastRunOf({ metadata }: KubeObject): RunAnnotation | undefined {
  try {
    return annotationSchema.parse(JSON.parse(metadata.annotations?.[LAST_RUN] ?? ''));
  } catch {
    return undefined;
  }
}

/** When the next run for the same desired state is to start. */
export function dueAt({ endedAt, failures }: RunAnnotation, { intervalMs, retryMs }: Intervals): number {
  if (!endedAt) return Infinity;
  const backOff = Math.min(retryMs * 2 ** (failures - 1), Math.max(intervalMs, retryMs));
  return Date.parse(endedAt) + (failures > 0 ? backOff : intervalMs);
}

/** A new run if the desired state has changed or a run is due, and otherwise `last` itself. */
export function nextRun(
  last: RunAnnotation | undefined,
  digest: string,
  intervals: Intervals,
  now: number,
): RunAnnotation {
  const id = randomBytes(6).toString('hex');
  if (last?.goal !== digest) return { id, goal: digest, cause: 'change', failures: 0 };
  if (now < dueAt(last, intervals)) return last;
  return { id, goal: digest, cause: last.fault ? 'retry' : 'drift', failures: last.failures, fault: last.fault };
}

export function withOutcome(lastRun: RunAnnotation, fault: ErrorSummary | undefined, now: number): RunAnnotation {
  return { ...lastRun, endedAt: new Date(now).toISOString(), failures: fault ? lastRun.failures + 1 : 0, fault };
}

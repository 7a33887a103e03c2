import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import type { KubeObject } from '../protocol/objects.js';
import { isOperatorRun } from '../protocol/workflows.js';
import type { Revision } from '../release/record.js';

/** An annotation and not a status field, because an upstream CRD would prune the field. */
export const LAST_RUN = 'falsework.dev/last-run';

const errorSchema = z.object({ reason: z.string(), message: z.string() });
const annotationSchema = z.object({
  /** Only the end of a workflow ID, so that an edit cannot point at another release's run. */
  id: z.string().regex(/^[0-9a-f]{12}$/),
  /** The digest of the desired state that the run deploys. */
  goal: z.string(),
  /** The digest of the part of that which people write. */
  spec: z.string().optional(),
  /** The run of the release's last revision when the spec last changed. Any later one is ours, or holds the resource. */
  follows: z.string().optional(),
  cause: z.enum(['change', 'retry', 'drift']),
  /** How many runs in a row have failed for this desired state. */
  failures: z.int().min(0),
  endedAt: z.iso.datetime().optional(),
  /** The error of the last run that ended for this desired state, if it failed. */
  fault: errorSchema.optional(),
  /** What the last runs failed on, and how many in a row. */
  repeats: z.object({ cause: z.string(), times: z.int() }).optional(),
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

const MOST_REPEATS = 3;
export const RESUME = 'change the spec, or give the annotation falsework.dev/resume a new value';

export function hasGivenUp({ repeats, endedAt }: RunAnnotation): boolean {
  return endedAt !== undefined && (repeats?.times ?? 0) >= MOST_REPEATS;
}

/** The revision that a new run would undo, although the spec has not changed since: a rollback, or someone else's deploy. */
export function holdingRevision(
  last: RunAnnotation | undefined,
  spec: string,
  present: Revision | undefined,
): Revision | undefined {
  // A run for a new spec that is still open comes after whatever is there.
  if (
    last?.spec !== spec ||
    !present ||
    present.run.runId === last.follows ||
    (last.cause === 'change' && !last.endedAt)
  )
    return undefined;
  return present.rollbackTo || !isOperatorRun(present.run) ? present : undefined;
}

/** When the next run for the same desired state is to start. */
export function dueAt(last: RunAnnotation, { intervalMs, retryMs }: Intervals): number {
  const { endedAt, failures } = last;
  if (!endedAt || hasGivenUp(last)) return Infinity;
  const backOff = Math.min(retryMs * 2 ** (failures - 1), Math.max(intervalMs, retryMs));
  return Date.parse(endedAt) + (failures > 0 ? backOff : intervalMs);
}

/** A new run if the desired state has changed or a run is due, and otherwise `last` itself. */
export function nextRun(
  last: RunAnnotation | undefined,
  { digest: goal, spec }: { digest: string; spec: string },
  present: Revision | undefined,
  intervals: Intervals,
  now: number,
): RunAnnotation {
  const id = randomBytes(6).toString('hex');
  if (last?.goal !== goal || last.spec !== spec)
    return { id, goal, spec, follows: present?.run.runId, cause: 'change', failures: 0 };
  if (now < dueAt(last, intervals)) return last;
  return { ...last, id, cause: last.fault ? 'retry' : 'drift', endedAt: undefined };
}

/** `cause` is the same for failures that are alike. */
export function withOutcome(
  lastRun: RunAnnotation,
  failure: { fault: ErrorSummary; cause: string } | undefined,
  now: number,
): RunAnnotation {
  const { fault, cause } = failure ?? {};
  const times = (cause === lastRun.repeats?.cause ? (lastRun.repeats?.times ?? 0) : 0) + 1;
  const failures = fault ? lastRun.failures + 1 : 0;
  return {
    ...lastRun,
    endedAt: new Date(now).toISOString(),
    failures,
    fault,
    repeats: cause ? { cause, times } : undefined,
  };
}

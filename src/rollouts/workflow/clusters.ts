import {
  ActivityCancellationType,
  ActivityFailure,
  proxyActivities,
  TimeoutFailure,
  type ActivityOptions,
} from '@temporalio/workflow';
import { groupBy } from '../../collections.js';
import { messageOf } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { Batch, Question, TargetActivities, Unreachable } from '../contract.js';

// A Rollout reaches each cluster only through the worker on that cluster's task queue.

/** A heartbeat must outlast the parsing of this many Plans. */
const BATCH = { size: 50, heartbeatMs: 10_000 };
const WORKER_WAIT_MS = 10_000;
/** The rules ask again, but they bear no second failure of the questions that are tried more than once. */
const LIMITS: Record<Question, { longestMs: number; attempts: number }> = {
  surveyTargets: { longestMs: 600_000, attempts: 3 },
  watchTargets: { longestMs: 300_000, attempts: 1 },
  followTargets: { longestMs: 30_000, attempts: 1 },
  planUndo: { longestMs: 30_000, attempts: 1 },
  updateRecords: { longestMs: 30_000, attempts: 3 },
};

export function inBatches<Item extends { taskQueue: string }>(items: Item[]): [Item, ...Item[]][] {
  return [...groupBy(items, ({ taskQueue }) => taskQueue).values()].flatMap((all) =>
    Array.from(
      { length: Math.ceil(all.length / BATCH.size) },
      (_, at) => all.slice(at * BATCH.size, (at + 1) * BATCH.size) as [Item, ...Item[]],
    ),
  );
}

/** Gives an answer for each target, whatever happens. */
export async function ask(
  question: Question,
  batch: Batch<Question>,
  { names, ...options }: ActivityOptions & { taskQueue: string; names: string[] },
): Promise<object[]> {
  const activities = proxyActivities<TargetActivities>({
    summary: listSome(names),
    scheduleToStartTimeout: WORKER_WAIT_MS,
    startToCloseTimeout: LIMITS[question].longestMs,
    heartbeatTimeout: BATCH.heartbeatMs,
    retry: { initialInterval: 100, maximumAttempts: LIMITS[question].attempts },
    cancellationType: ActivityCancellationType.ABANDON,
    ...options,
  });
  return activities[question](batch as never).catch((error: unknown) =>
    batch.targets.map((): Unreachable => ({ unreachable: causeOf(error, options.taskQueue) })),
  );
}

function causeOf(error: unknown, taskQueue: string): string {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  return cause instanceof TimeoutFailure
    ? `no worker answers on task queue "${taskQueue}"`
    : `the worker on task queue "${taskQueue}" failed: ${messageOf(cause)}`;
}

import { ActivityFailure, CancellationScope, TimeoutFailure } from '@temporalio/workflow';
import type { Task } from '../activities/index.js';
import { StepFailed } from '../protocol/failures.js';
import { formatDuration } from '../protocol/text.js';
import { regular } from './calls.js';
import type { Tracker } from './tracker.js';

export interface Effort {
  activity: 'wait' | 'captureFiles' | 'deleteObjects' | 'deleteNamespace';
  summary: string;
  task: Task;
  timeoutMs: number;
}

const LAST_LOOK_MS = 2000;

/**
 * Runs a task until it is done or its timeout passes. Time also passes while no worker runs, so a timeout proves
 * nothing until the cluster has been looked at once more. If that look finds work to do, the time starts again.
 */
export async function persevere({ activity, summary, task, timeoutMs }: Effort, tracker: Tracker): Promise<void> {
  for (let wasMended = false; ;) {
    const attempt = await regular(summary, { timeoutMs })[activity](task).catch(unlessTimedOut);
    tracker.warn(attempt?.warnings);
    if (attempt && !attempt.waiting) return;

    const look = regular(`Last look at ${task.step}, after its timeout`);
    const { waiting, wrote, applied, warnings } = await look[activity]({
      ...task,
      patienceMs: LAST_LOOK_MS,
      isLastLook: true,
    });
    tracker.warn(warnings);
    if (!waiting) return;
    // What a controller undoes each time that it is written would otherwise put off the timeout for ever.
    if (wrote === 0 || wasMended)
      throw new StepFailed({ ...waiting, cause: `timed out after ${formatDuration(timeoutMs)}: ${waiting.cause}` });
    wasMended = applied ?? false;
  }
}

/** An attempt that fails too late to be retried ends the activity early, with its own error. */
function unlessTimedOut(error: unknown): undefined {
  const isTimeout =
    error instanceof ActivityFailure && (error.retryState === 'TIMEOUT' || error.cause instanceof TimeoutFailure);
  if (!isTimeout || CancellationScope.current().consideredCancelled) throw error;
}

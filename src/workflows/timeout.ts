import { ActivityFailure, CancellationScope, TimeoutFailure } from '@temporalio/workflow';
import type { ActionInput, ActionResult, StepAction } from '../activities/index.js';
import { StepFailed } from '../protocol/failures.js';
import { formatDuration } from '../protocol/text.js';
import { actionOf, regular } from './activities.js';
import { waitWith } from './long-wait.js';
import type { ProgressTracker } from './progress.js';
import { isCurrentRelease } from './versions.js';

const LAST_LOOK_MS = 2000;

/**
 * Runs an action until it is done or its timeout passes. Time also passes while no worker is up, so after the timeout
 * the cluster is checked once more. If the step had not been applied by then, it is applied now and gets a new timeout.
 */
export async function withTimeout(
  { activity, summary }: StepAction,
  input: ActionInput,
  timeoutMs: number,
  progress: ProgressTracker,
): Promise<ActionResult> {
  for (let wasRestarted = false; ;) {
    const result = await waitWith<ActionResult>(
      summary,
      { timeoutMs },
      (activities, phase) => actionOf(activities, activity)(input, phase),
      (reason) => progress.wait(input.step, reason),
    ).catch(unlessTimedOut);
    progress.warn(result?.warnings);
    if (result && !result.waiting) return result;

    const lastLook = actionOf(regular(`Last look at ${input.step}, after its timeout`), activity);
    const last = await lastLook({
      ...input,
      patienceMs: LAST_LOOK_MS,
      isLastLook: true,
    });
    const { waiting, wrote, applied, warnings } = last;
    progress.warn(warnings);
    if (!waiting) return last;
    // Restart the timeout only once: a controller that keeps reverting the object would restart it for ever.
    if (wrote === 0 || wasRestarted)
      throw new StepFailed({ ...waiting, cause: `timed out after ${formatDuration(timeoutMs)}: ${waiting.cause}` });
    wasRestarted = isCurrentRelease() || (applied ?? false);
  }
}

/** An attempt that fails too late to be retried ends the activity early, with its own error. */
function unlessTimedOut(error: unknown): undefined {
  const isTimeout =
    error instanceof ActivityFailure && (error.retryState === 'TIMEOUT' || error.cause instanceof TimeoutFailure);
  if (!isTimeout || CancellationScope.current().consideredCancelled) throw error;
}

import { ActivityFailure, CancellationScope, TimeoutFailure } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { ActionInput, ActionResult, StepAction } from '../engine/contract.js';
import { StepFailed } from '../protocol/failures.js';
import { formatDuration } from '../protocol/text.js';
import { goesOn, LONG_WAIT, type WaitGoesOn, type WaitPhase } from '../protocol/waiting.js';
import { actionOf, regular, type RegularOptions } from './activities.js';
import type { ProgressTracker } from './progress.js';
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
  spentMs = 0,
): Promise<ActionResult> {
  for (let wasRestarted = false; ;) {
    const result = await waitWith<ActionResult>(
      summary,
      { timeoutMs: timeoutMs - (wasRestarted ? 0 : spentMs) },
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

/** Goes on with an action that ends its activity for each round. The history so names each, and shows what held it. */
export async function inRounds(
  action: StepAction,
  input: ActionInput,
  { next }: ActionResult,
  timeoutMs: number,
  progress: ProgressTracker,
): Promise<void> {
  const startedAt = new Map<number, number>();
  while (next) {
    const { round, subject, reason } = next;
    progress.wait(input.step, `${subject}: ${reason}`);
    if (!startedAt.has(round.number)) startedAt.set(round.number, Date.now());
    const spentMs = Date.now() - (startedAt.get(round.number) ?? 0);
    const named = { ...action, summary: `${action.summary}: ${subject}` };
    ({ next } = await withTimeout(named, { ...input, applied: true, round }, timeoutMs, progress, spentMs));
  }
}

/** An attempt that fails too late to be retried ends the activity early, with its own error. */
function unlessTimedOut(error: unknown): undefined {
  const isTimeout =
    error instanceof ActivityFailure && (error.retryState === 'TIMEOUT' || error.cause instanceof TimeoutFailure);
  if (!isTimeout || CancellationScope.current().consideredCancelled) throw error;
}

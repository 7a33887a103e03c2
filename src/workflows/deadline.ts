import { CancellationScope, isCancellation, sleep } from '@temporalio/workflow';
import type { Attempt, Task } from '../activities/index.js';
import { StepFailed } from '../protocol/failures.js';
import { formatDuration } from '../protocol/text.js';
import { asCancellation, brief, regular } from './calls.js';
import type { Tracker } from './tracker.js';

export interface Effort {
  activity: 'wait' | 'captureFiles' | 'deleteObjects' | 'deleteNamespace';
  summary: string;
  task: Task;
  timeoutMs: number;
}

const LAST_LOOK_MS = 2000;

/**
 * Runs a task until it is done or its timeout passes. Timers also run while no worker does, so a timeout proves
 * nothing until the cluster has been looked at once more. If that look finds work to do, the time starts again.
 */
export async function persevere({ activity, summary, task, timeoutMs }: Effort, tracker: Tracker): Promise<void> {
  for (let wasMended = false; ;) {
    const timed = { ...task, deadline: Date.now() + timeoutMs };
    const attempt = await within(timeoutMs, `Timeout of ${task.step}`, () => regular(summary)[activity](timed));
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

/** Gives nothing if the time ran out first. */
async function within(ms: number, summary: string, start: () => Promise<Attempt>): Promise<Attempt | undefined> {
  const [work, timer] = [new CancellationScope(), new CancellationScope()];
  timer
    .run(() => sleep(ms, { summary: brief(summary) }))
    .then(
      () => work.cancel(),
      () => undefined,
    );
  try {
    return await work.run(start);
  } catch (error) {
    if (isCancellation(asCancellation(error)) && !CancellationScope.current().consideredCancelled) return undefined;
    throw error;
  } finally {
    timer.cancel();
  }
}

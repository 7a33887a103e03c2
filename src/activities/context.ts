import { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory, CancelledFailure } from '@temporalio/common';
import type { CallOptions } from '../engine/contract.js';
import { isTransient } from '../kube/errors.js';
import { Superseded, toWire } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import type { Heartbeat } from '../protocol/progress.js';
import type { WaitGoesOn } from '../protocol/waiting.js';
import { Heartbeats, type Pace } from './heartbeats.js';

type Task<T> = (call: CallOptions) => Promise<T>;

/** Runs an engine call as the current activity: heartbeats for it, and gives its errors their meaning to Temporal. */
export function asActivity<T>(step: string | undefined, task: Task<T>): Promise<T> {
  // Without a phase, no wait is cut short.
  return attempt(step, task, {}) as Promise<T>;
}

async function attempt<T>(step: string | undefined, task: Task<T>, pace: Pace): Promise<T | WaitGoesOn> {
  const context = Context.current();
  // A local activity is short and has no heartbeat. Left to finish, it is not lost when its worker stops.
  if (context.info.isLocal) return task({}).catch(translate);

  const heartbeats = new Heartbeats(context, pace);
  const signal = AbortSignal.any([context.cancellationSignal, heartbeats.firstMinute.signal]);
  try {
    context.cancellationSignal.throwIfAborted();
    return await task({
      signal,
      report: (reason, isTiming) => heartbeats.report({ step, reason }, isTiming),
    });
  } catch (error) {
    if (signal.aborted && !context.cancellationSignal.aborted)
      return { stillWaiting: heartbeats.details?.reason ?? '' };
    if (isTransient(error)) context.heartbeat({ step, reason: `retrying: ${error.message}` } satisfies Heartbeat);
    if (!context.cancellationSignal.aborted) return translate(error);
    if (!context.cancellationDetails?.workerShutdown) throw new CancelledFailure('cancelled');
    const category = ApplicationFailureCategory.BENIGN;
    throw ApplicationFailure.create({
      type: 'WorkerStopped',
      message: 'its worker is stopping',
      nextRetryDelay: 1,
      category,
    });
  } finally {
    heartbeats.stop();
  }
}

/** Like `asActivity`, for work that only the run which holds the lock may do. A reset makes a new run, which does not. */
export function asActivityOf<T>(
  { runId }: { runId: string },
  step: string | undefined,
  task: Task<T>,
  pace: Pace = {},
): Promise<T | WaitGoesOn> {
  if (Context.current().info.workflowExecution?.runId === runId) return attempt(step, task, pace);
  const advice = 'Start the same command again instead: it goes on from what is in the cluster.';
  return translate(new Superseded(`This run was reset in Temporal, and a run cannot go on from the middle. ${advice}`));
}

/** Only what is known to pass is retried. Anything else would be retried for ever. */
function translate(error: unknown): never {
  if (isTransient(error)) throw ApplicationFailure.retryable(error.message, 'Transient');
  const wire = toWire(error);
  if (wire)
    throw ApplicationFailure.create({ ...wire, nonRetryable: true, category: ApplicationFailureCategory.BENIGN });
  throw ApplicationFailure.fromError(error, { type: 'InternalError', message: messageOf(error), nonRetryable: true });
}

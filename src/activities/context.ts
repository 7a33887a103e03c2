import { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory, CancelledFailure } from '@temporalio/common';
import { isTransient, type CallOptions } from '../engine/index.js';
import { Superseded, toWire } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import type { Heartbeat } from '../protocol/progress.js';

const HEARTBEAT_MS = 500;

/** Runs an engine call as the current activity: heartbeats for it, and gives its errors their meaning to Temporal. */
export async function asActivity<T>(step: string | undefined, task: (call: CallOptions) => Promise<T>): Promise<T> {
  const context = Context.current();
  // A local activity is short and has no heartbeat. Left to finish, it is not lost when its worker stops.
  if (context.info.isLocal) return task({}).catch(translate);

  let details: Heartbeat | undefined;
  const beat = (): void => context.heartbeat(details);
  const timer = setInterval(beat, HEARTBEAT_MS);
  try {
    return await task({ signal: context.cancellationSignal, report: (reason) => (details = { step, reason }) });
  } catch (error) {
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
    clearInterval(timer);
  }
}

/** Like `asActivity`, for work that only the run which holds the lock may do. A reset makes a new run, which does not. */
export function asActivityOf<T>(
  { runId }: { runId: string },
  step: string | undefined,
  task: (call: CallOptions) => Promise<T>,
): Promise<T> {
  if (Context.current().info.workflowExecution?.runId === runId) return asActivity(step, task);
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

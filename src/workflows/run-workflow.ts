import { ApplicationFailure, isCancellation } from '@temporalio/workflow';
import type { RunOutcome } from '../activities/index.js';
import { runErrorIn, Superseded, toWire } from '../protocol/failures.js';
import { asCancellation } from './activities.js';
import { Approvals } from './approvals.js';
import { ProgressTracker } from './progress.js';

/** A run's queries and signals. */
export interface Handlers {
  progress: ProgressTracker;
  approvals: Approvals;
}

/** Sets up a workflow's handlers, and turns our errors into failures that clients can read. */
export async function runWorkflow<T>(body: (handlers: Handlers) => Promise<T>): Promise<T> {
  const progress = new ProgressTracker();
  try {
    const result = await body({ progress, approvals: new Approvals() });
    progress.end('succeeded');
    return result;
  } catch (thrown) {
    const error = asCancellation(thrown);
    progress.end(outcomeOf(error));
    const wire = toWire(runErrorIn(error));
    if (!wire) throw error;
    // The stack would point into our bundle, and bury the message in the UI.
    throw Object.assign(ApplicationFailure.create({ ...wire, nonRetryable: true }), { stack: '' });
  }
}

export function outcomeOf(error: unknown): RunOutcome['outcome'] {
  if (isCancellation(error)) return 'cancelled';
  return runErrorIn(error) instanceof Superseded ? 'superseded' : 'failed';
}

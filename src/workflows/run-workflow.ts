import { isCancellation, workflowInfo } from '@temporalio/workflow';
import type { RunOutcome } from '../engine/contract.js';
import { runErrorIn, Superseded } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { RETURNS_PROGRESS_MEMO } from '../protocol/workflows.js';
import { asCancellation, asFailure } from './activities.js';
import { Approvals } from './approvals.js';
import { Notifier } from './notify.js';
import { ProgressTracker } from './progress.js';

/** A run's queries, signals, updates and notifications. */
export interface Handlers {
  progress: ProgressTracker;
  approvals: Approvals;
  notifier: Notifier;
}

/** Sets up a workflow's handlers, and turns our errors into failures that clients can read. */
export async function runWorkflow<T>(body: (handlers: Handlers) => Promise<T>): Promise<T> {
  const progress = new ProgressTracker();
  const notifier = new Notifier(progress);
  try {
    const result = await body({ progress, notifier, approvals: new Approvals(progress) });
    progress.end('succeeded');
    await notifier.end('succeeded');
    return workflowInfo().memo?.[RETURNS_PROGRESS_MEMO] ? { ...result, progress: progress.progress } : result;
  } catch (thrown) {
    const error = asCancellation(thrown);
    const message = isCancellation(error) ? '' : messageOf(runErrorIn(error) ?? error);
    progress.end(outcomeOf(error), message);
    await notifier.end(outcomeOf(error), [message]);
    throw asFailure(error);
  }
}

export function outcomeOf(error: unknown): RunOutcome['outcome'] {
  if (isCancellation(error)) return 'cancelled';
  return runErrorIn(error) instanceof Superseded ? 'superseded' : 'failed';
}

import { ApplicationFailure } from '@temporalio/workflow';
import { runErrorIn, toWire } from '../protocol/failures.js';

/** One of our errors as a failure that clients can read. Any other is returned as it is. */
export function asFailure(error: unknown): unknown {
  const wire = toWire(runErrorIn(error));
  // The stack would point into our bundle, and bury the message in the UI.
  return wire ? Object.assign(ApplicationFailure.create({ ...wire, nonRetryable: true }), { stack: '' }) : error;
}

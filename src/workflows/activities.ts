import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancelledFailure,
  proxyActivities,
  proxyLocalActivities,
  type RetryPolicy,
} from '@temporalio/workflow';
import type { ActionActivity, Activities } from '../activities/index.js';
import { runErrorIn, toWire } from '../protocol/failures.js';

/** No limit on attempts, since each dead worker uses one up. What cannot succeed is marked as not retryable. */
const retry: RetryPolicy = { initialInterval: 100, maximumInterval: 1000 };
const cancellationType = ActivityCancellationType.WAIT_CANCELLATION_COMPLETED;
/** How long a dead worker holds up an activity. */
const HEARTBEAT_TIMEOUT_MS = 3000;
const FOR_EVER_MS = 10 * 365 * 86_400_000;

export interface RegularOptions {
  /** For all attempts together, and the time between them. */
  timeoutMs?: number;
  heartbeatTimeoutMs?: number;
  extraHeartbeatMs?: number;
  isAbandoned?: boolean;
  activityId?: string;
}

/** For what may take long. */
export function regular(
  summary: string,
  {
    timeoutMs = FOR_EVER_MS,
    heartbeatTimeoutMs = HEARTBEAT_TIMEOUT_MS,
    extraHeartbeatMs = 0,
    isAbandoned,
    activityId,
  }: RegularOptions = {},
): Activities {
  return proxyActivities<Activities>({
    activityId,
    summary: brief(summary),
    scheduleToCloseTimeout: Math.max(1, timeoutMs),
    heartbeatTimeout: heartbeatTimeoutMs + extraHeartbeatMs,
    retry,
    cancellationType: isAbandoned ? ActivityCancellationType.TRY_CANCEL : cancellationType,
  });
}

/** For what is short: a tenth of the cost, and one event. Retries add events, so they grow rare. */
export function local(summary: string): Activities {
  return proxyLocalActivities<Activities>({
    summary: brief(summary),
    startToCloseTimeout: '5 minutes',
    retry: { ...retry, maximumInterval: '1 minute', backoffCoefficient: 1.5 },
    localRetryThreshold: '5 seconds',
    cancellationType,
  });
}

/** The activity of one of the engine's actions, whose name the workflow has from the run's outline. */
export function actionOf(activities: Activities, name: string): ActionActivity {
  return Reflect.get(activities, name) as ActionActivity;
}

/**
 * Temporal does not retry an activity that has been asked to stop. If its worker dies or is stopped just then, it ends
 * with that error, which is to count as the cancellation.
 */
export function asCancellation(error: unknown): unknown {
  const wasAskedToStop = error instanceof ActivityFailure && error.retryState === 'CANCEL_REQUESTED';
  return wasAskedToStop ? new CancelledFailure('cancelled') : error;
}

/** The server refuses a summary of more than 400 bytes. */
function brief(summary: string): string {
  const ascii = summary.replace(/[^ -~]/g, '?');
  return ascii.length > 180 ? `${ascii.slice(0, 177)}...` : ascii;
}

/** One of our errors as a failure that clients can read. Any other is returned as it is. */
export function asFailure(error: unknown): unknown {
  const wire = toWire(runErrorIn(error));
  // The stack would point into our bundle, and bury the message in the UI.
  return wire ? Object.assign(ApplicationFailure.create({ ...wire, nonRetryable: true }), { stack: '' }) : error;
}

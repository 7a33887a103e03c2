import { maskOf } from '../engine/model/mask.js';
import { ApiError } from '../kube/errors.js';
import { shortDigest } from '../plan/names.js';
import { Frozen, StepFailed } from '../protocol/failures.js';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import type { ErrorSummary } from './last-run.js';

const LONGEST_MESSAGE = 1000;
const FORBIDDEN = / cannot \w+ resource "|attempting to grant RBAC permissions/;

/** The release belongs to someone else. */
export class Conflict extends Error {
  override readonly name = 'Conflict';
}

/** Whether a retry would fail the same way. Such an error belongs in the resource's status. */
export function isPermanent(error: unknown): boolean {
  if (error instanceof ApiError) return !error.isTransient && ![404, 409].includes(error.code);
  return error instanceof InvalidInput || error instanceof Conflict;
}

/** An error as it may be shown in a status, an Event or a log. It omits pod logs, which fewer people may read. */
export function summarizeError(error: unknown, secrets: string[] = []): ErrorSummary {
  const whole = messageOf(error instanceof StepFailed ? new StepFailed(withoutLogs(error)) : error);
  const message = toOneLine(maskOf(secrets)(whole));
  const name = error instanceof Error && !(error instanceof ApiError) ? error.name : 'Refused';
  return { reason: FORBIDDEN.test(whole) ? 'Forbidden' : name, message };
}

export function toOneLine(text: string): string {
  const line = text.replace(/(:?)\s*\n\s*/g, (_break, colon) => (colon ? ': ' : '; '));
  return line.length > LONGEST_MESSAGE ? `${line.slice(0, LONGEST_MESSAGE - 3).replace(/\p{Cs}$/u, '')}...` : line;
}

function withoutLogs({ failure }: StepFailed): StepFailed['failure'] {
  return { ...failure, logs: undefined, events: undefined };
}

/** What two failures share if they have one cause. A step's message also has pod names and counts, which change. A freeze passes, and so has none. */
export function causeOf(error: unknown, { message }: ErrorSummary): string {
  if (error instanceof Frozen) return '';
  return shortDigest(error instanceof StepFailed ? `${error.failure.step} ${error.failure.object}` : message);
}

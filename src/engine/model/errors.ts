import type { StepFailure } from '../../protocol/failures.js';
import type { Round } from '../contract.js';

/** It names a step only if that is not the one whose action failed. */
export type FailureDetail = Omit<StepFailure, 'step'> & { step?: string };

/** An action cannot succeed. The caller, who knows the step's name, turns this into `StepFailed`. */
export class ActionFailure extends Error {
  constructor(readonly detail: FailureDetail) {
    super(detail.cause);
  }
}

/** The attempt's time is up, and the action is not done. */
export class StillWaiting extends ActionFailure {}

/** The action has finished a part that has a timeout of its own, and is at the next. */
export class NextRound extends ActionFailure {
  constructor(
    readonly round: Round,
    detail: FailureDetail,
  ) {
    super(detail);
  }
}

/** An object is not as it was read, so it must be read again. The message is its label. */
export class Outdated extends Error {}

export const RECORD_LOST =
  "the release's record was deleted or replaced during the run. Restore it, or deploy again with --adopt";

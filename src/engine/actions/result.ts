import { ApiError, isTransient } from '../../kube/errors.js';
import { StepFailed, type StepFailure } from '../../protocol/failures.js';
import { distinct, InvalidInput } from '../../protocol/problems.js';
import type { ActionInput, ActionResult } from '../contract.js';
import { GATE_IS_SHUT } from '../decide/gates.js';
import { ActionFailure, NextRound, StillWaiting } from '../model/errors.js';
import { maskOf, masksOf } from '../model/mask.js';
import { isGate } from '../model/plan-index.js';
import { safeFailure, safeProblems, safeText } from '../redaction.js';
import type { Action, Attempt } from './attempt.js';

/** Before the Plan has been read, an error cannot quote it. */
const NO_SECRETS = masksOf({ secrets: [], secretParameters: [] }, []);

/** Runs an action, and turns how it ended into what the workflow is told. */
export async function resultOf(
  input: ActionInput,
  action: Action,
  begin: () => Promise<Attempt>,
): Promise<ActionResult> {
  const { step, patienceMs } = input;
  let attempt: Attempt | undefined;
  try {
    attempt = await begin();
    await attempt.refresh();
    await action.run(attempt);
    return await report(attempt);
  } catch (error) {
    if (isTransient(error)) {
      // If the server is down, the live Secrets cannot be read, and the Plan's own have to do.
      const masks = await attempt?.masks().catch(() => undefined);
      const cause = safeText(error.message, masks?.text ?? maskOf(attempt?.index.stored.secrets ?? []));
      if (patienceMs === undefined) throw Object.assign(error, { message: cause });
      return masks && attempt
        ? report(attempt, { step, cause })
        : { waiting: { step, cause }, wrote: attempt?.wrote ?? 0 };
    }
    const isRefusal = error instanceof ApiError || error instanceof InvalidInput;
    const detail = error instanceof ActionFailure ? error.detail : isRefusal ? { cause: error.message } : undefined;
    if (!detail) throw error;
    if (error instanceof NextRound && attempt) {
      const { waiting, ...result } = await report(attempt, { step, ...detail });
      return {
        ...result,
        next: { round: error.round, subject: waiting?.object ?? step, reason: waiting?.cause ?? '' },
      };
    }
    if (error instanceof StillWaiting && attempt) return report(attempt, { step, ...detail });
    const planned = attempt?.index.steps.get(step);
    const cause = planned && isGate(planned) ? `${detail.cause}; ${GATE_IS_SHUT}` : detail.cause;
    throw new StepFailed(safeFailure({ step, ...detail, cause }, (await attempt?.masks()) ?? NO_SECRETS));
  }
}

async function report(attempt: Attempt, waiting?: StepFailure): Promise<ActionResult> {
  const { wrote, applied, warnings, kept, decided, notRolledOut } = attempt;
  if (!waiting && warnings.length + kept.length + notRolledOut.length === 0) return { wrote, decided };
  const masks = await attempt.masks();
  return {
    ...(waiting && { waiting: safeFailure(waiting, masks), ...(applied && { applied }) }),
    wrote,
    decided,
    ...(warnings.length > 0 && { warnings: safeProblems(distinct(warnings), masks) }),
    ...(notRolledOut.length > 0 && { notRolledOut: notRolledOut.map(masks.parameters) }),
    ...(kept.length > 0 && { kept: kept.map(masks.parameters) }),
  };
}

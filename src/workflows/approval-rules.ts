import type { ApprovalRequest } from '../protocol/approvals.js';
import { quotedName, readCommand, REPORTED, textField, type CommandForm } from '../protocol/commands.js';
import { refuse } from '../protocol/problems.js';
import { listSome } from '../protocol/text.js';

/** What a run knows once it has compared its input with the cluster. */
export interface Gates {
  revision: number;
  steps: string[];
  /** The steps that ask for approval in this run. */
  gated: string[];
}

export const APPROVAL_USAGE = 'a step\'s name as a JSON string, or {"step", "revision", "by", "comment"}';

const APPROVAL: CommandForm = {
  noun: 'an approval',
  usage: APPROVAL_USAGE,
  shorthand: 'step',
  fields: {
    step: textField(253),
    revision: ['a whole number, from 1 up', (value) => Number.isInteger(value) && Number(value) > 0],
    ...REPORTED,
  },
};

export function readApproval(given: unknown): ApprovalRequest {
  return readCommand<ApprovalRequest>(given, APPROVAL);
}

/** `web.gate` names the approval of step `web`, which comes before all its phases. */
export function withStepOf(request: ApprovalRequest, gates: Gates | undefined): ApprovalRequest {
  const step = gates?.steps.includes(request.step ?? '')
    ? undefined
    : gates?.gated.find((name) => `${name}.gate` === request.step);
  return step ? { ...request, step } : request;
}

/** Refuses an approval that is not for this run. Without `gates`, only what is waiting can be told. */
export function checkApproval({ step, revision }: ApprovalRequest, gates: Gates | undefined, waiting: string[]): void {
  if (gates && revision !== undefined && revision !== gates.revision)
    refuse(
      `this approval is for revision ${revision}, but the run is of revision ${gates.revision}, so nothing was approved`,
    );
  if (step === undefined && waiting.length === 0)
    refuse('no step is waiting for approval; name one to approve it in advance');
  if (gates && step !== undefined && !gates.steps.includes(step)) {
    const choices =
      gates.gated.length > 0 ? `these ask for approval: ${listSome(gates.gated, 10)}` : 'none asks for approval';
    refuse(`the run has no step named ${quotedName(step)}; ${choices}`);
  }
}

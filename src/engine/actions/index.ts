import type { StepAction } from '../contract.js';
import type { Moment } from '../decide/outline.js';
import type { StepDecision } from '../decide/steps.js';
import { apply } from './apply.js';
import type { Action } from './attempt.js';
import { capture } from './capture.js';
import { check } from './check.js';
import { decideStep } from './decide.js';
import { members } from './members.js';
import { recordOutputs } from './outputs.js';
import { deleteNamespace, prune } from './prune.js';
import { verify } from './verify.js';
import { awaitOthers } from './wait.js';

const decide = decideStep(actionsOf);

/** Every action. Those that a step needs run in this order. */
export const ACTIONS: Action[] = [
  awaitOthers,
  decide,
  members,
  apply,
  capture,
  recordOutputs,
  check,
  verify,
  prune,
  deleteNamespace,
];

export function actionsOf(step: StepDecision, ...moments: Moment[]): StepAction[] {
  return ACTIONS.flatMap((action) => {
    const needed = moments.includes(action.moment ?? 'phase') && action.neededBy?.(step);
    return needed ? [{ activity: action.activity, ...needed }] : [];
  });
}

import type { ActionInput, StepAction } from '../contract.js';
import type { StepDecision } from '../decide/steps.js';
import { apply } from './apply.js';
import type { Attempt } from './attempt.js';
import { capture } from './capture.js';
import { check } from './check.js';
import { deleteNamespace, prune } from './prune.js';
import { render } from './render.js';
import { recordOutputs } from './outputs.js';
import { verify } from './compare.js';

/** Something that a run does to the cluster. It must be safe to repeat, from any point and on any worker. */
export interface Action {
  /** The name of its activity, as the history shows it. */
  activity: string;
  /** How the history is to show it, if a step needs it. */
  neededBy?(step: StepDecision): Omit<StepAction, 'activity'> | undefined;
  /** Returns when it is done. Throws `StillWaiting` if the attempt's time is up first. */
  run(attempt: Attempt): Promise<void>;
  inputOf?(given: ActionInput): ActionInput;
}

/** Every action. Those that a step needs run in this order. */
export const ACTIONS: Action[] = [render, apply, capture, recordOutputs, check, verify, prune, deleteNamespace];

export { apply };

export function actionsOf(step: StepDecision): StepAction[] {
  return ACTIONS.flatMap((action) => {
    const needed = action.neededBy?.(step);
    return needed ? [{ activity: action.activity, ...needed }] : [];
  });
}

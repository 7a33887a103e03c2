import { rollMembers } from '../members/roll.js';
import { applyStep } from './apply.js';
import type { Action } from './attempt.js';

/** Restarts, adds and removes a step's members, each when its gates allow. The step's other objects are written first. */
export const members: Action = {
  activity: 'members',
  neededBy: ({ step, rollsMembers }) => (rollsMembers ? { summary: `Members of ${step.name}` } : undefined),
  async run(attempt) {
    if (!attempt.applied) await applyStep(attempt, attempt.step, { isAhead: true });
    await rollMembers(attempt, attempt.step);
  },
};

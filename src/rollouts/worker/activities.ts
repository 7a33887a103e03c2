import { asActivity } from '../../activities/context.js';
import type { RolloutRequest } from '../protocol.js';
import { parseRollout } from './request.js';
import type { RolloutTargets, TargetBatch } from './targets.js';

export type { TargetBatch };

/** The names are those that the history shows. */
export type TargetActivities = {
  [Name in keyof RolloutTargets]: (batch: TargetBatch) => ReturnType<RolloutTargets[Name]>;
};

export interface RolloutActivities extends TargetActivities {
  readRollout(payload: unknown, options: unknown, taskQueue: string): Promise<RolloutRequest>;
}

export function createRolloutActivities(
  targets: RolloutTargets,
  { notifies }: { notifies: boolean },
): RolloutActivities {
  return {
    readRollout: (...args) =>
      asActivity(undefined, () => Promise.resolve().then(() => ({ ...parseRollout(...args), notifies }))),
    validateTargets: (batch) => asActivity(undefined, (call) => targets.validateTargets(batch, call)),
    pinTargets: (batch) => asActivity(undefined, (call) => targets.pinTargets(batch, call)),
    unpinTargets: (batch) => asActivity(undefined, (call) => targets.unpinTargets(batch, call)),
    watchTargets: (batch) => asActivity(undefined, (call) => targets.watchTargets(batch, call)),
    planUndo: (batch) => asActivity(undefined, (call) => targets.planUndo(batch, call)),
    probeTargets: (batch) => asActivity(undefined, (call) => targets.probeTargets(batch, call)),
  };
}

import { Context } from '@temporalio/activity';
import { isGrpcServiceError, ServiceError, type Client } from '@temporalio/client';
import { asActivity, asActivityOf } from '../../activities/context.js';
import { currentActivity, type PendingActivities, type Surroundings } from '../../activities/index.js';
import type { RunIds } from '../../client/temporal.js';
import { ApiError } from '../../kube/errors.js';
import { messageOf } from '../../protocol/problems.js';
import type { WaitGoesOn, WaitPhase } from '../../protocol/waiting.js';
import type { Queued, TargetActivities } from '../contract.js';
import type { RolloutState } from '../rules/state.js';
import { awaitTurn, findEnd, stopRuns, type RolloutEnd, type TurnVerdict } from './runs.js';
import { readStart, type Start } from './start.js';
import type { RolloutTargets } from './targets.js';

export type { TurnVerdict };

/** The names are those that the history shows. */
export interface RolloutActivities extends TargetActivities {
  readRollout(payload: unknown, second: unknown, start: Start): Promise<RolloutState>;
  awaitTurn(queued: Queued, phase?: WaitPhase): Promise<TurnVerdict | WaitGoesOn>;
  findRolloutEnd(run: RunIds): Promise<RolloutEnd>;
  /** Returns how many were open. */
  stopTargetRuns(idPrefixes: string[]): Promise<number>;
}

interface Dependencies {
  targets: RolloutTargets;
  client: Client;
  pending: PendingActivities;
  surroundings: () => Promise<Surroundings>;
}

export function createRolloutActivities({ targets, client, pending, surroundings }: Dependencies): RolloutActivities {
  return {
    readRollout: (payload, second, start) =>
      asActivity(undefined, async () => {
        const here = { ...currentActivity(), taskQueue: Context.current().info.taskQueue };
        return {
          ...(await viaTemporal(readStart(client, here, [payload, second], start))),
          surroundings: await surroundings(),
        };
      }),
    awaitTurn(queued, phase) {
      const activity = currentActivity();
      const pace = { phase, isToStop: () => pending.isToStop(activity) };
      return asActivityOf(activity, undefined, (call) => viaTemporal(awaitTurn(client, activity, queued, call)), pace);
    },
    findRolloutEnd: (run) => asActivity(undefined, () => viaTemporal(findEnd(client, run))),
    stopTargetRuns: (idPrefixes) => asActivity(undefined, () => viaTemporal(stopRuns(client, idPrefixes))),

    surveyTargets: (batch) => asActivity(undefined, (call) => targets.survey(batch, call)),
    followTargets: (batch) => asActivity(undefined, (call) => targets.follow(batch, call)),
    watchTargets: (batch) => asActivity(undefined, (call) => targets.watch(batch, call)),
    planUndo: (batch) => asActivity(undefined, (call) => targets.planUndo(batch, call)),
    updateRecords: (batch) => asActivity(undefined, (call) => targets.updateRecords(batch, call)),
  };
}

/** An error of Temporal's service passes, as an outage of the API server does. */
function viaTemporal<T>(asking: Promise<T>): Promise<T> {
  return asking.catch((error: unknown) => {
    throw error instanceof ServiceError || isGrpcServiceError(error)
      ? new ApiError(0, { message: `cannot ask Temporal: ${messageOf(error)}` })
      : error;
  });
}

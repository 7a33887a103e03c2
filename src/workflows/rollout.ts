import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  makeContinueAsNewFunc,
  proxyLocalActivities,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { isMapping } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { RolloutFailed, rolloutId, type RolloutProgress } from '../rollouts/protocol.js';
import type { RolloutActivities } from '../rollouts/worker/activities.js';
import { runUnderOwnId } from '../rollouts/workflow/own-id.js';
import { notifyOfApproval, notifyOfEnd, progressOf } from '../rollouts/workflow/progress.js';
import { nextMove } from '../rollouts/workflow/rules.js';
import { RolloutRun } from '../rollouts/workflow/run.js';
import { initialState, type RolloutState } from '../rollouts/workflow/state.js';
import { prepareTargets, unpinTargets } from '../rollouts/workflow/targets.js';
import { deployWave, undoWave, watchTargets } from '../rollouts/workflow/waves.js';
import { asFailure } from './activities.js';

/** Takes one change through waves of targets, and takes it back everywhere if it goes wrong. */
export async function rollout(input: unknown, second?: unknown): Promise<RolloutProgress> {
  const root = CancellationScope.current();
  try {
    const state = await stateFrom(input, second);
    if (workflowInfo().workflowId !== rolloutId(state.name) && !state.isDryRun)
      return await runUnderOwnId(state.name, input);
    const run = new RolloutRun(state);
    root.cancelRequested.catch(() => run.cancel());
    await CancellationScope.nonCancellable(() => rollOut(run));
    return resultOf(state, root.consideredCancelled);
  } catch (error) {
    throw asFailure(error);
  }
}

async function rollOut(run: RolloutRun): Promise<void> {
  const { state } = run;
  if (!state.isValidated) await prepareTargets(run); // validate every target, then pin its input and revision
  for (let move = nextMove(state); move && !state.isDryRun; move = nextMove(state)) {
    if (run.isToContinueAsNew) await makeContinueAsNewFunc({ memo: workflowInfo().memo })({ continued: state });
    if (move.kind === 'hold') await notifyOfApproval(state, move.wave);
    if (move.kind === 'deploy') await deployWave(run, move);
    else if (move.kind === 'undo')
      await undoWave(run, move); // the last wave first
    else await watchTargets(run, move); // while it bakes, is paused or waits for approval
  }
  state.isOver = true;
  run.changed();
  await unpinTargets(run);
  await notifyOfEnd(state);
}

async function stateFrom(input: unknown, second: unknown): Promise<RolloutState> {
  const { continuedFromExecutionRunId, taskQueue, runId, startTime, memo } = workflowInfo();
  if (isMapping(input) && 'continued' in input) {
    if (continuedFromExecutionRunId) return input.continued as RolloutState;
    refuse('this is the state of a Rollout midway; start from the input of its first run');
  }
  const activities = proxyLocalActivities<RolloutActivities>({ startToCloseTimeout: '1 minute' });
  const request = await activities.readRollout(input, second, taskQueue);
  if (typeof memo?.by === 'string') for (const target of request.targets) target.options.by ??= memo.by;
  // The start of a run's ID is its time, and the end is random.
  return initialState(request, runId.slice(-12), startTime.getTime());
}

function resultOf(state: RolloutState, wasCancelled: boolean): RolloutProgress {
  const progress = progressOf(state);
  upsertMemo({ outcome: progress.phase, cause: progress.cause });
  if (!state.ending) return progress;
  const { name: type, message } = new RolloutFailed(progress);
  if (wasCancelled) throw new CancelledFailure(message);
  throw Object.assign(ApplicationFailure.create({ type, message, details: [progress], nonRetryable: true }), {
    stack: '',
  });
}

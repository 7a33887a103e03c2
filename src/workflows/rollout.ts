import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  makeContinueAsNewFunc,
  proxyLocalActivities,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, refuse } from '../protocol/problems.js';
import { runSummary } from '../protocol/workflows.js';
import { RolloutFailed, rolloutId, rolloutLabel, type RolloutProgress } from '../rollouts/protocol.js';
import { findingsIn, progressOf } from '../rollouts/rules/progress.js';
import { ROLLOUT_FORMAT, type RolloutState } from '../rollouts/rules/state.js';
import type { RolloutActivities } from '../rollouts/worker/activities.js';
import { Driver } from '../rollouts/workflow/driver.js';
import { startRolloutJanitor } from '../rollouts/workflow/janitor.js';
import { Mailbox } from '../rollouts/workflow/mailbox.js';
import { runAsChild, runInTurn } from '../rollouts/workflow/own-id.js';
import { asFailure } from './activities.js';
import { searchAttributesOf } from './search-attributes.js';

export { rolloutJanitor } from '../rollouts/workflow/janitor.js';

/** Far below Temporal's limit of 51,200, and few enough for a new worker to replay in a few seconds. */
const MOST_EVENTS = 4000;

/** Takes one change through waves of targets, and takes it back everywhere if it goes wrong. */
export async function rollout(input: unknown, second?: unknown): Promise<RolloutProgress> {
  const [root, mailbox] = [CancellationScope.current(), new Mailbox()];
  try {
    const handedOn = stateIn(input);
    const state = handedOn ?? (await readRollout(input, second));
    const isQueued = workflowInfo().workflowId !== rolloutId(state.name) && !state.isDryRun;
    if (isQueued && (state.ifBusy ?? 'fail') === 'fail') return await runAsChild(state, input, mailbox);

    const driver = new Driver({ ...state, isQueued });
    mailbox.deliverTo(driver);
    root.cancelRequested.catch(() => driver.dispatch({ kind: 'cancelled' }));
    markInList(driver.state);
    driver.publish();
    if (!handedOn && !state.isDryRun) await CancellationScope.nonCancellable(() => startRolloutJanitor(state));

    const result = isQueued && (await runInTurn(driver, mailbox));
    if (result) return result;
    await CancellationScope.nonCancellable(() => rollOut(driver, root));
    return resultOf(driver.state, root.consideredCancelled);
  } catch (error) {
    throw asFailure(error);
  }
}

async function rollOut(driver: Driver, root: CancellationScope): Promise<void> {
  const isLong = (): boolean => workflowInfo().continueAsNewSuggested || workflowInfo().historyLength > MOST_EVENTS;
  // One that was cancelled and continued as new would end as if it had not been.
  const mayContinue = (): boolean => !root.consideredCancelled && !driver.state.isQueued;
  await driver.runUntil(() => allHandlersFinished() && (driver.state.isOver ?? (isLong() && mayContinue())));
  if (!driver.state.isOver) await makeContinueAsNewFunc({ memo: workflowInfo().memo })({ continued: driver.state });
}

function stateIn(input: unknown): RolloutState | undefined {
  if (!isMapping(input) || !isMapping(input.continued)) return undefined;
  const { continuedFromExecutionRunId, parent } = workflowInfo();
  if (!continuedFromExecutionRunId && !parent)
    refuse('this is the state of a Rollout midway; start from the input of its first run');
  return input.continued.format === ROLLOUT_FORMAT ? (input.continued as unknown as RolloutState) : undefined;
}

function readRollout(input: unknown, second: unknown): Promise<RolloutState> {
  const { firstExecutionRunId, startTime, memo } = workflowInfo();
  const by = typeof memo?.by === 'string' ? memo.by : undefined;
  const activities = proxyLocalActivities<RolloutActivities>({ startToCloseTimeout: '1 minute' });
  const read = (): Promise<RolloutState> =>
    activities.readRollout(input, second, { firstExecutionRunId, startedAt: startTime.getTime(), by });
  return CancellationScope.nonCancellable(read);
}

function markInList({ name, surroundings, isQueued, isDryRun: dryRun }: RolloutState): void {
  const summary = runSummary(isQueued ? 'queued' : 'rollout', rolloutLabel(name), { dryRun });
  const attributes = searchAttributesOf(surroundings, { summary });
  if (attributes.length > 0) upsertSearchAttributes(attributes);
}

function resultOf(state: RolloutState, wasCancelled: boolean): RolloutProgress {
  const progress = progressOf(state);
  if (progress.phase === 'succeeded' || progress.phase === 'undone') return progress;
  if (progress.phase === 'refused') throw new InvalidInput(findingsIn(state, 'problems'));
  const { name: type, message } = new RolloutFailed(progress);
  if (wasCancelled) throw new CancelledFailure(message);
  throw Object.assign(ApplicationFailure.create({ type, message, details: [progress], nonRetryable: true }), {
    stack: '',
  });
}

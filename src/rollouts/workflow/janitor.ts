import {
  CancellationScope,
  ChildWorkflowCancellationType,
  continueAsNew,
  ParentClosePolicy,
  proxyActivities,
  setCurrentDetails,
  sleep,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { count } from '../../protocol/text.js';
import { janitorId, runSummary, WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/workflows.js';
import { startNotification } from '../../workflows/notify.js';
import { searchAttributesOf } from '../../workflows/search-attributes.js';
import type { WatchedRollout } from '../contract.js';
import { rolloutLabel } from '../protocol.js';
import { targetRefOf, type RolloutState } from '../rules/state.js';
import { howToGoOn } from '../text.js';
import type { RolloutActivities } from '../worker/activities.js';
import { ask, inBatches } from './clusters.js';
import { isAlreadyStarted } from './driver.js';

const CHECK_MS = 15_000;
/** How long it waits for the worker of a lost target. */
const PATIENCE = '1 day';

const { findRolloutEnd, stopTargetRuns } = proxyActivities<RolloutActivities>({
  startToCloseTimeout: '10 minutes',
  heartbeatTimeout: '10 seconds',
});

/** Temporal cancels the janitor when the Rollout's first run closes, in whatever way. */
export async function startRolloutJanitor(state: RolloutState): Promise<void> {
  const { workflowId, runId, firstExecutionRunId } = workflowInfo();
  const { name, namespace, surroundings } = state;
  const targets = state.targets.map((target) => ({
    ...targetRefOf(state, target),
    taskQueue: target.taskQueue,
    spentInput: target.storedInput,
  }));
  await startChild('rolloutJanitor', {
    args: [{ name, namespace, workflowId, runId, targets, notifies: surroundings.notifies } satisfies WatchedRollout],
    workflowId: janitorId(firstExecutionRunId),
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    cancellationType: ChildWorkflowCancellationType.ABANDON,
    typedSearchAttributes: searchAttributesOf(surroundings, { summary: runSummary('janitor', rolloutLabel(name)) }),
    staticSummary: `Cleans up after Rollout ${name} if that is terminated`,
  }).catch((error: unknown) => {
    // The Rollout has been reset, and has its janitor from before.
    if (!isAlreadyStarted(error)) throw error;
  });
}

/** Does what a Rollout could not: stops its targets' runs if it was terminated, and frees the inputs that it pinned. */
export async function rolloutJanitor(given: WatchedRollout): Promise<string> {
  const { name, targets } = given;
  setCurrentDetails(`Waits for Rollout ${name} to end, and cleans up if that is terminated. Leave it running.`);
  if (!workflowInfo().continuedFromExecutionRunId)
    await CancellationScope.current().cancelRequested.catch(() => undefined);

  return CancellationScope.nonCancellable(async () => {
    let end = await findRolloutEnd({ workflowId: given.workflowId, runId: given.runId });
    while (end.isOpen) {
      await sleep(CHECK_MS);
      if (workflowInfo().continueAsNewSuggested) await continueAsNew({ ...given, ...end.run });
      end = await findRolloutEnd(end.run);
    }

    const stopped = end.wasCutShort ? await stopTargetRuns(targets.map(({ idPrefix }) => idPrefix)) : undefined;
    const message =
      stopped === undefined
        ? 'Nothing was left running.'
        : `Cancelled ${count(stopped, 'run')} of its targets. All else stays as it is. ${howToGoOn(given)}`;
    setCurrentDetails(`**Janitor of Rollout ${name}**\n\n${message}`);
    if (end.wasCutShort && given.notifies)
      await startNotification({
        release: { name },
        run: end.run,
        headline: `Rollout ${name} was terminated or timed out.`,
        details: [message],
      });

    const pinned = end.isTidy ? [] : targets.filter(({ spentInput }) => spentInput);
    const unpin = (batch: typeof pinned): Promise<unknown> =>
      ask(
        'updateRecords',
        { targets: batch },
        {
          taskQueue: batch[0]?.taskQueue ?? '',
          names: batch.map(({ release }) => release.namespace),
          scheduleToStartTimeout: PATIENCE,
        },
      );
    await Promise.all(inBatches(pinned).map(unpin));
    return message;
  });
}

import {
  CancellationScope,
  CancelledFailure,
  ChildWorkflowCancellationType,
  ParentClosePolicy,
  setCurrentDetails,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { Surroundings } from '../activities/index.js';
import type { Cleanup, Scope, WatchedRun } from '../engine/contract.js';
import { code, listSome } from '../protocol/text.js';
import { janitorId, releaseLabel, runSummary, WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/workflows.js';
import { local } from './activities.js';
import { startNotification } from './notify.js';
import { searchAttributesOf } from './search-attributes.js';
import { isCurrentRelease } from './versions.js';

export interface JanitorResult extends Cleanup {
  release: string;
  message: string;
}

const MOST_NAMED = 20;

/** Cleans up after a run that was terminated or timed out, and so could run no code of its own. */
export async function janitor(given: WatchedRun): Promise<JanitorResult | undefined> {
  const run = { workflowId: workflowInfo().parent?.workflowId, ...given };
  const release = releaseLabel(run.release);
  setCurrentDetails(`Waits for a run of ${release} to end, and cleans up if that is terminated. Leave it running.`);
  if (!run.hasEnded) await CancellationScope.current().cancelRequested.catch(() => undefined);

  return CancellationScope.nonCancellable(async () => {
    const activities = local('Delete any helpers, and free the lock');
    if (!isCurrentRelease()) return void (await activities.close({ ...run, outcome: 'interrupted' }));
    const cleanup = await activities.cleanUp(run);
    if (!cleanup) {
      setCurrentDetails(
        `Cancelled before its run of ${release} had ended. The run goes on, and a worker cleans up after it.`,
      );
      throw new CancelledFailure('cancelled while its run is open');
    }
    const message = messageOf(cleanup);
    setCurrentDetails(`**Janitor of ${release}**\n\n${code(message)}`);
    if (run.notifies && run.workflowId && cleanup.freedLock) {
      const headline = `A run of ${release} was terminated or timed out.`;
      await startNotification({
        release: run.release,
        run: { workflowId: run.workflowId, runId: run.runId },
        headline,
        details: [message],
      });
    }
    return { release, message, ...cleanup };
  });
}

/** Temporal cancels the janitor when this run closes, in whatever way. */
export async function startJanitor(scope: Scope, runId: string, surroundings: Surroundings): Promise<void> {
  await CancellationScope.nonCancellable(() =>
    startChild(janitor, {
      args: [{ ...scope, runId, notifies: surroundings.notifies }],
      workflowId: janitorId(runId),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
      // Without `FalseworkRelease`, by which programs list and count a release's runs.
      typedSearchAttributes: searchAttributesOf(surroundings, {
        summary: runSummary('janitor', releaseLabel(scope.release)),
      }),
      staticSummary: `Cleans up ${releaseLabel(scope.release)} if this run is terminated`,
    }),
  );
}

function messageOf({ deletedHelpers, freedLock, warnings }: Cleanup): string {
  const done = [
    ...(deletedHelpers.length > 0 ? [`Deleted helpers: ${listSome(deletedHelpers, MOST_NAMED)}.`] : []),
    ...(freedLock ? ['Freed the release. All else stays as the run left it.'] : []),
    ...warnings.slice(0, MOST_NAMED).map(({ message }) => `Warning: ${message}.`),
  ];
  return done.join(' ') || 'Nothing was left to clean up.';
}

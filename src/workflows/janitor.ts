import { CancellationScope, ChildWorkflowCancellationType, ParentClosePolicy, startChild } from '@temporalio/workflow';
import type { Scope } from '../activities/index.js';
import { janitorId, releaseLabel, WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/workflows.js';
import { local } from './activities.js';

type WatchedRun = Scope & { runId: string };

/** Cleans up after a run that was terminated or timed out, and so could run no code of its own. */
export async function janitor(run: WatchedRun): Promise<void> {
  await CancellationScope.current().cancelRequested.catch(() => undefined);
  const outcome = { ...run, outcome: 'interrupted', message: 'the workflow was terminated or timed out' } as const;
  await CancellationScope.nonCancellable(() => local('Delete any helpers, and free the lock').close(outcome));
}

/** Temporal cancels the janitor when this run closes, in whatever way. */
export async function startJanitor(scope: Scope, runId: string): Promise<void> {
  await CancellationScope.nonCancellable(() =>
    startChild(janitor, {
      args: [{ ...scope, runId }],
      workflowId: janitorId(runId),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
      staticSummary: `Cleans up ${releaseLabel(scope.release)} if this run is terminated`,
    }),
  );
}

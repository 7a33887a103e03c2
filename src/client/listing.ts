import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { RunRef } from '../protocol/failures.js';
import { idPrefixOf, isOperatorRun, RELEASE_ATTRIBUTE, releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { describeIfKnown, type RunIds } from './temporal.js';

const MAY_SUCCEED = 'WorkflowType IN ("deploy", "destroy") AND ExecutionStatus IN ("Running", "Completed")';

export async function listOpen(client: Client, filter: string): Promise<WorkflowExecutionDescription[]> {
  const open = [];
  // The listing lags behind, so each is asked itself.
  for await (const listed of client.workflow.list({ query: `ExecutionStatus = "Running" AND (${filter})` })) {
    const run = await describeIfKnown(client, listed);
    if (run?.status.name === 'RUNNING') open.push(run);
  }
  return open;
}

/** Gives `list` the filter for a release's workflows. A server that lacks our search attribute is asked by ID alone. */
export function listOfRelease<T>(
  release: ReleaseRef,
  taskQueue: string,
  list: (filter: string) => Promise<T>,
): Promise<T> {
  const onQueue = (filter: string): Promise<T> => list(`TaskQueue = ${JSON.stringify(taskQueue)} AND (${filter})`);
  const byId = `WorkflowId STARTS_WITH ${JSON.stringify(idPrefixOf(release))}`;
  return onQueue(`${byId} OR ${RELEASE_ATTRIBUTE} = ${JSON.stringify(releaseLabel(release))}`).catch(() =>
    onQueue(byId),
  );
}

/** A release's deploys and destroys that started after a run, and have succeeded or still may. The newest is last. */
export function listLater(
  client: Client,
  release: ReleaseRef,
  taskQueue: string,
  run: Pick<RunRef, 'workflowId' | 'startedAt'>,
): Promise<RunIds[]> {
  return listOfRelease(release, taskQueue, async (filter) => {
    const query = `${filter} AND ${MAY_SUCCEED} AND StartTime > "${new Date(run.startedAt + 1).toISOString()}"`;
    const later = [];
    // After a reset, a run is later than itself. The operator repeats itself on a timer, which is nobody's request.
    for await (const other of client.workflow.list({ query }))
      if (other.workflowId !== run.workflowId && !isOperatorRun(other)) later.push(other);
    return later
      .sort((a, b) => a.startTime.getTime() - b.startTime.getTime())
      .map(({ workflowId, runId }) => ({ workflowId, runId }));
  });
}

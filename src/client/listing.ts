import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { idPrefixOf, RELEASE_ATTRIBUTE, releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { describeIfKnown } from './temporal.js';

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

import { NamespaceNotFoundError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { RunLookup } from '../engine/index.js';
import { ApiError } from '../kube/errors.js';
import { messageOf } from '../protocol/problems.js';
import { janitorId } from '../protocol/workflows.js';

/** Run IDs are unique, so a run that this Temporal knows is the one that holds the lock, whatever address it names. */
export function runLookupOn(client: Client): RunLookup {
  const { namespace } = client.options;
  const isOpen = async (workflowId: string, runId?: string): Promise<boolean | undefined> => {
    try {
      return (await client.workflow.getHandle(workflowId, runId).describe()).status.name === 'RUNNING';
    } catch (error) {
      if (error instanceof WorkflowNotFoundError || error instanceof NamespaceNotFoundError) return undefined;
      throw new ApiError(0, { message: `cannot ask Temporal about workflow ${workflowId}: ${messageOf(error)}` });
    }
  };
  return async ({ workflowId, runId, temporalNamespace }) => {
    const open = temporalNamespace === namespace ? await isOpen(workflowId, runId) : undefined;
    if (open !== false) return open ? 'open' : 'unknown';
    return (await isOpen(janitorId(runId))) ? 'cleaning-up' : 'closed';
  };
}

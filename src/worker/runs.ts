import { NamespaceNotFoundError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { ActivityRef, PendingActivities } from '../activities/index.js';
import type { RunLookup } from '../engine/contract.js';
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

const STARTED = 2;
/** However many steps of a run are waiting, Temporal is asked about it once in this time. */
const FRESH_MS = 1500;
const DEADLINE_MS = 3000;

export function pendingActivitiesOn(client: Client): PendingActivities {
  const started = new LRUCache<string, Promise<string[]>>({ max: 20_000, ttl: FRESH_MS, ttlAutopurge: true });
  const startedIn = async ({ workflowId, runId }: ActivityRef): Promise<string[]> => {
    const handle = client.workflow.getHandle(workflowId, runId);
    const { status, raw } = await client.withDeadline(Date.now() + DEADLINE_MS, () => handle.describe());
    const pending = status.name === 'RUNNING' ? (raw.pendingActivities ?? []) : [];
    return pending.flatMap(({ state, activityId }) => (Number(state) === STARTED && activityId ? activityId : []));
  };
  return {
    async isToStop(activity) {
      const asking = started.get(activity.runId) ?? startedIn(activity);
      if (!started.has(activity.runId)) started.set(activity.runId, asking);
      return !(await asking).includes(activity.activityId);
    },
    async complete(activity, result) {
      try {
        await client.withDeadline(Date.now() + DEADLINE_MS, () => client.activity.complete(activity, result));
        return true;
      } catch {
        // It has ended, or has not started on a server that minds. The workflow then cancels it.
        return false;
      }
    },
  };
}

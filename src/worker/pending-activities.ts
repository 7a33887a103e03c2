import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { ActivityRef, PendingActivities } from '../activities/index.js';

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

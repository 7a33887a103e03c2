import type { Client } from '@temporalio/client';
import type { Logger } from '@temporalio/worker';
import { listOfRelease } from '../client/listing.js';
import type { RunIds } from '../client/temporal.js';
import type { LaterRuns } from '../engine/contract.js';
import type { RunRef } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { isOperatorRun, type DeployResult, type DestroyResult } from '../protocol/workflows.js';

const DEADLINE_MS = 3000;
const MAY_SUCCEED = 'WorkflowType IN ("deploy", "rollback", "destroy") AND ExecutionStatus IN ("Running", "Completed")';

export function laterRunsOn(client: Client, taskQueue: string, logger: Logger): LaterRuns {
  // Temporal runs workflows while its visibility store is down, and that must not stop every deploy.
  const ask = <T>(question: () => Promise<T>, otherwise: T): Promise<T> =>
    client.withDeadline(Date.now() + DEADLINE_MS, question).catch((error: unknown) => {
      logger.warn('Cannot tell whether a later run went first', { cause: messageOf(error) });
      return otherwise;
    });
  return async (release, run) => {
    const later = await ask(() => listOfRelease(release, taskQueue, (filter) => listAfter(client, run, filter)), []);
    return later.map((other) => ({ ...other, hasSucceeded: () => ask(() => hasSucceeded(client, other), undefined) }));
  };
}

async function listAfter(client: Client, run: RunRef, filter: string): Promise<RunIds[]> {
  const query = `${filter} AND ${MAY_SUCCEED} AND StartTime > "${new Date(run.startedAt + 1).toISOString()}"`;
  const later = [];
  for await (const { workflowId, runId } of client.workflow.list({ query })) later.push({ workflowId, runId });
  // After a reset, a run is later than itself. The operator repeats itself on a timer, which is nobody's request.
  return later.filter((other) => other.workflowId !== run.workflowId && !isOperatorRun(other));
}

async function hasSucceeded(client: Client, { workflowId, runId }: RunIds): Promise<boolean | undefined> {
  const handle = client.workflow.getHandle(workflowId, runId);
  const { status } = await handle.describe();
  if (status.name === 'RUNNING') return undefined;
  return status.name === 'COMPLETED' && !((await handle.result()) as DeployResult | DestroyResult).dryRun;
}

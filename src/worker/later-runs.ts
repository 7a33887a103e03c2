import type { Client } from '@temporalio/client';
import type { Logger } from '@temporalio/worker';
import { listLater } from '../client/listing.js';
import type { RunIds } from '../client/temporal.js';
import type { LaterRuns } from '../engine/contract.js';
import { messageOf } from '../protocol/problems.js';
import type { DeployResult, DestroyResult } from '../protocol/workflows.js';

const DEADLINE_MS = 3000;

export function laterRunsOn(client: Client, taskQueue: string, logger: Logger): LaterRuns {
  // Temporal runs workflows while its visibility store is down, and that must not stop every deploy.
  const ask = <T>(question: () => Promise<T>, otherwise: T): Promise<T> =>
    client.withDeadline(Date.now() + DEADLINE_MS, question).catch((error: unknown) => {
      logger.warn('Cannot tell whether a later run went first', { cause: messageOf(error) });
      return otherwise;
    });
  return async (release, run) => {
    const later = await ask(() => listLater(client, release, taskQueue, run), []);
    return later.map((other) => ({ ...other, hasSucceeded: () => ask(() => hasSucceeded(client, other), undefined) }));
  };
}

async function hasSucceeded(client: Client, { workflowId, runId }: RunIds): Promise<boolean | undefined> {
  const handle = client.workflow.getHandle(workflowId, runId);
  const { status } = await handle.describe();
  if (status.name === 'RUNNING') return undefined;
  return status.name === 'COMPLETED' && !((await handle.result()) as DeployResult | DestroyResult).dryRun;
}

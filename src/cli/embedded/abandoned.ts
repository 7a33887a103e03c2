import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import type { RunInfo } from '../../client/handle.js';
import { temporalClient, type TemporalClientOptions } from '../../client/temporal.js';
import { note } from '../view/terminal.js';
import type { StateFolder } from './state.js';

const OPEN_RUNS = 'ExecutionStatus = "Running" AND WorkflowType IN ("deploy", "rollback", "restart", "destroy")';
const LISTING_MS = 10_000;
const POLL_MS = 50;

/** An automatic rollback counts as part of the deploy that started it. */
export const rootIdOf = (workflowId: string): string => workflowId.replace(/\.rollback$/, '');

/**
 * Terminates the open runs that no live command follows, and returns their run IDs. Their janitors clean up.
 * A cancellation would not do, because a worker could run a pending activity before the workflow heard of it.
 */
export async function terminateAbandoned(
  server: TemporalClientOptions,
  state: StateFolder,
  ours: RunInfo[],
): Promise<string[]> {
  const client = await temporalClient(server);
  try {
    await untilListed(client, ours);
    const terminated = [];
    for await (const { workflowId, runId } of client.workflow.list({ query: OPEN_RUNS })) {
      if (state.isFollowed(rootIdOf(workflowId)) || !(await terminate(client, workflowId, runId))) continue;
      note(`Stopped workflow ${workflowId}, which an interrupted command left unfinished. This command replaces it.`);
      terminated.push(runId);
    }
    return terminated;
  } finally {
    await client.connection.close();
  }
}

/** Temporal lists a run some time after it starts. Once ours are listed, so are those that started before. */
async function untilListed(client: Client, runs: RunInfo[]): Promise<void> {
  const deadline = Date.now() + LISTING_MS;
  for (const { runId } of runs) {
    while ((await client.workflow.count(`RunId = "${runId}"`)).count === 0) {
      if (Date.now() > deadline) throw new Error('The embedded Temporal does not list its runs. Try again.');
      await sleep(POLL_MS);
    }
  }
}

/** Returns false if the run had already ended. */
async function terminate(client: Client, workflowId: string, runId: string): Promise<boolean> {
  try {
    await client.workflow.getHandle(workflowId, runId).terminate('replaced by a later command');
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

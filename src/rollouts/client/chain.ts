import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { listOpen } from '../../client/listing.js';
import { decodePayload, firstEventOf, type RunIds } from '../../client/temporal.js';
import { isMapping } from '../../protocol/objects.js';
import { runSummary, SUMMARY_ATTRIBUTE } from '../../protocol/workflows.js';
import type { RolloutRequest, UndoInput } from '../contract.js';
import { queuedIdPrefix, rolloutId, rolloutLabel, type RolloutMemo } from '../protocol.js';
import { parseRollout } from '../request.js';
import { tagOf, type RolloutState } from '../rules/state.js';

// One Rollout may be several workflow runs: it may queue, continue as new, and be reset.

const CLOSE_EVENT = 2;

export function memoIn({ memo }: Pick<WorkflowExecutionInfo, 'memo'>): RolloutMemo {
  return memo ?? {};
}

/** When the Rollout was asked for, in milliseconds since the epoch. */
export function startOf(run: Pick<WorkflowExecutionInfo, 'memo' | 'startTime'>): number {
  return Date.parse(memoIn(run).startedAt ?? '') || run.startTime.getTime();
}

/** Its workflow stays open for a moment longer, to say so. */
export function isOver(run: Pick<WorkflowExecutionInfo, 'memo' | 'status'>): boolean {
  return run.status.name !== 'RUNNING' || memoIn(run).outcome !== undefined;
}

/** Whether one that queued is still to get its turn. */
export function isWaiting(run: WorkflowExecutionDescription): boolean {
  return !isOver(run) && !memoIn(run).runsAs && !run.raw.workflowExtendedInfo?.cancelRequested;
}

/** The run in which a Rollout goes on, or has ended. */
export async function lastRunAfter(client: Client, from: RunIds): Promise<WorkflowExecutionDescription> {
  const run = await client.workflow.getHandle(from.workflowId, from.runId).describe();
  const { workflowId, runId, status, raw } = run;
  let next = raw.workflowExtendedInfo?.resetRunId;
  if (!next && status.name === 'CONTINUED_AS_NEW') {
    const request = {
      namespace: client.options.namespace,
      execution: { workflowId, runId },
      historyEventFilterType: CLOSE_EVENT,
    };
    const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
    next = history?.events?.[0]?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
  }
  const successor = next ? { workflowId, runId: next } : memoIn(run).runsAs;
  return successor ? lastRunAfter(client, successor) : run;
}

/** What a Rollout was asked to do, from its history. It takes no worker. Throws `InvalidInput` if that was not valid. */
export async function requestOfRun(client: Client, run: RunIds): Promise<RolloutRequest & { tag: string }> {
  const { input, taskQueue, firstExecutionRunId } = (await firstEventOf(client, run)) ?? {};
  const payload = await decodePayload<unknown>(client, input?.payloads?.[0]);
  if (isMapping(payload) && 'undo' in payload) {
    const { name, runId } = (payload as unknown as UndoInput).undo;
    return requestOfRun(client, { workflowId: rolloutId(name), runId });
  }
  if (!isMapping(payload) || !('continued' in payload))
    return { ...parseRollout(payload, undefined, taskQueue?.name ?? ''), tag: tagOf(firstExecutionRunId ?? '') };

  const {
    name,
    namespace,
    digest,
    source,
    options = {},
    onFailure,
    coalesce,
    rollBack,
    isDryRun,
    tag,
    ...state
  } = payload.continued as RolloutState;
  const targets = state.targets.map(({ name, wave, release, taskQueue, options, input, unavailable }) => ({
    name,
    wave,
    release,
    taskQueue,
    options,
    input,
    unavailable,
  }));
  const waves = state.waves.map(({ name, needsApproval, maxParallel, maxFailures, bakeMs }) => ({
    name,
    needsApproval,
    maxParallel,
    maxFailures,
    bakeMs,
  }));
  return { name, namespace, digest, source, options, onFailure, coalesce, rollBack, isDryRun, tag, targets, waves };
}

/** The open Rollouts of a name that were started in order to queue, oldest first. One of them may have its turn by now. */
export async function queuedRollouts(client: Client, name: string): Promise<WorkflowExecutionDescription[]> {
  const byId = `WorkflowId STARTS_WITH ${JSON.stringify(queuedIdPrefix(name))}`;
  const bySummary = `${SUMMARY_ATTRIBUTE} = ${JSON.stringify(runSummary('queued', rolloutLabel(name)))}`;
  const open = await listOpen(client, `${byId} OR ${bySummary}`).catch(() => listOpen(client, byId));
  return open.toSorted((a, b) => startOf(a) - startOf(b));
}

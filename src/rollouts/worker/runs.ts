import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type Client, type WorkflowExecutionDescription } from '@temporalio/client';
import { describeIfKnown, type RunIds } from '../../client/temporal.js';
import { mapConcurrently, remembered } from '../../collections.js';
import type { CallOptions } from '../../engine/contract.js';
import { isAncestor } from '../../protocol/lineage.js';
import { unlessRefused } from '../../protocol/problems.js';
import { lastRunAfter, memoIn, queuedRollouts, requestOfRun, startOf } from '../client/chain.js';
import type { Queued, RolloutRequest } from '../contract.js';
import { rolloutId, SUPERSEDE_SIGNAL } from '../protocol.js';

// What a Rollout and its janitor ask of Temporal about other workflows.

export interface TurnVerdict {
  /** The workflow ID of a later Rollout that has gone first. */
  supersededBy?: string;
}

export interface RolloutEnd {
  /** The last that the Rollout has had. */
  run: RunIds;
  isOpen?: boolean;
  /** It was terminated, or timed out. */
  wasCutShort?: boolean;
  isTidy?: boolean;
}

const POLL_MS = { first: 200, longest: 2000 };

/** Returns when no Rollout of the name runs, and none that came earlier still waits. */
export async function awaitTurn(
  client: Client,
  self: RunIds,
  queued: Queued,
  { signal, report }: CallOptions,
): Promise<TurnVerdict> {
  const requests = new Map<string, Promise<RolloutRequest | undefined>>();
  const requestOf = (run: RunIds): Promise<RolloutRequest | undefined> =>
    remembered(requests, run.runId, () => requestOfRun(client, run).catch(unlessRefused));
  // Another team's Rollout may have the same name.
  const isRival = async (run: RunIds): Promise<boolean> =>
    (await requestOf(run))?.targets.some(({ release }) => queued.namespaces.includes(release.namespace)) ?? false;
  const isNewer = async (run: WorkflowExecutionDescription): Promise<boolean> =>
    startOf(run) > queued.startedAt && !isAncestor((await requestOf(run))?.coalesce?.lineage, queued.coalesce?.lineage);
  const asked = new Set<string>();
  let earlier: WorkflowExecutionDescription[] | undefined;

  for (let round = 0; ; await sleep(Math.min(POLL_MS.longest, POLL_MS.first * 1.2 ** round++), undefined, { signal })) {
    const holder = await describeIfKnown(client, { workflowId: rolloutId(queued.name) });
    const isRunning = holder?.status.name === 'RUNNING';
    if (holder && hasTakenEffect(holder) && (await isNewer(holder)) && (await isRival(holder)))
      return { supersededBy: holder.workflowId };

    // Listing is rationed, so it is done once, and those that it finds are then asked themselves.
    if (queued.supersedes || !isRunning)
      earlier ??= (await queuedRollouts(client, queued.name)).filter(
        (run) => run.runId !== self.runId && startOf(run) < queued.startedAt,
      );
    const ahead = (await mapConcurrently(earlier ?? [], (run) => describeIfKnown(client, run))).filter(
      (run) => run?.status.name === 'RUNNING',
    );
    const open = [...ahead, isRunning ? holder : undefined].filter((run) => run !== undefined);
    if (open.length === 0) return {};
    report?.(`waiting for workflow ${open.at(-1)?.workflowId} to end`);

    for (const run of queued.supersedes ? open : []) {
      if (asked.has(run.runId) || startOf(run) > queued.startedAt || !(await isRival(run))) continue;
      await client.workflow
        .getHandle(run.workflowId, run.runId)
        .signal(SUPERSEDE_SIGNAL, self.workflowId, ...(queued.coalesce ? [queued.coalesce] : []))
        .catch(unlessEnded);
      asked.add(run.runId);
    }
  }
}

/** One that is refused supersedes nobody, and that is not known before it has been validated. */
function hasTakenEffect(run: WorkflowExecutionDescription): boolean {
  const { changes, outcome } = memoIn(run);
  return changes !== undefined && outcome !== 'refused';
}

export async function findEnd(client: Client, from: RunIds): Promise<RolloutEnd> {
  const last = await lastRunAfter(client, from).catch(unlessEnded);
  if (!last) return { run: from };
  const { workflowId, runId, status } = last;
  const wasCutShort = status.name === 'TERMINATED' || status.name === 'TIMED_OUT';
  return { run: { workflowId, runId }, isOpen: status.name === 'RUNNING', wasCutShort, isTidy: memoIn(last).isTidy };
}

export async function stopRuns(client: Client, idPrefixes: string[]): Promise<number> {
  const stop = async (workflowId: string): Promise<boolean> => {
    const isOpen = (await describeIfKnown(client, { workflowId }))?.status.name === 'RUNNING';
    if (isOpen) await client.workflow.getHandle(workflowId).cancel().catch(unlessEnded);
    return isOpen;
  };
  const ids = idPrefixes.flatMap((prefix) => ['deploy', 'rollback', 'destroy'].map((verb) => prefix + verb));
  return (await mapConcurrently(ids, stop)).filter(Boolean).length;
}

function unlessEnded(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

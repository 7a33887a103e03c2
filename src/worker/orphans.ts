import { setTimeout as sleep } from 'node:timers/promises';
import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import type { Logger } from '@temporalio/worker';
import { firstArgumentOf } from '../client/temporal.js';
import type { RunLookup, WatchedRun } from '../engine/contract.js';
import type { RunRef } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { janitorId, releaseLabel, SUMMARY_ATTRIBUTE, WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/workflows.js';

const CHECK_MS = 10_000;

type Run = Pick<RunRef, 'workflowId' | 'runId'>;

/**
 * Replaces the janitors that were terminated or cancelled, once their runs have ended. It finds them in Temporal, so
 * a worker needs no right to list anything in the cluster, and each cleans up as its run's own account.
 *
 * It lists workflows once, as its worker starts. After that it follows only the runs that its worker has had a part in,
 * so an idle worker costs Temporal nothing.
 */
export class OrphanSweeper {
  /** By run ID. */
  private readonly followed = new Map<string, Run>();

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly lookUp: RunLookup,
    private readonly logger: Logger,
  ) {}

  follow({ workflowId, runId }: Run): void {
    this.followed.set(runId, { workflowId, runId });
  }

  forget({ runId }: Pick<Run, 'runId'>): void {
    this.followed.delete(runId);
  }

  async runUntil(signal: AbortSignal, everyMs = CHECK_MS): Promise<void> {
    const warn = (error: unknown): false => {
      if (!signal.aborted)
        this.logger.warn('Cannot look for runs that lost their janitor', { cause: messageOf(error) });
      return false;
    };
    for (let hasListed = false; !signal.aborted; await sleep(everyMs, undefined, { signal }).catch(() => undefined)) {
      hasListed ||= await this.followEarlierOrphans().catch(warn);
      for (const run of [...this.followed.values()]) if (await this.settle(run).catch(warn)) this.forget(run);
    }
  }

  private async followEarlierOrphans(): Promise<true> {
    const query = `WorkflowType = "janitor" AND TaskQueue = ${JSON.stringify(this.taskQueue)} AND ExecutionStatus IN ("Terminated", "Canceled")`;
    for await (const { parentExecution: parent } of this.client.workflow.list({ query }))
      if (parent?.workflowId && parent.runId) this.follow({ workflowId: parent.workflowId, runId: parent.runId });
    return true;
  }

  /** Returns whether the run has been cleaned up after. */
  private async settle(run: Run): Promise<boolean> {
    if ((await this.lookUp({ ...run, temporalNamespace: this.client.options.namespace })) === 'open') return false;
    const janitor = await this.client.workflow
      .getHandle(janitorId(run.runId))
      .describe()
      .catch((error: unknown) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
    const isLost = janitor && ['TERMINATED', 'CANCELLED'].includes(janitor.status.name);
    if (isLost) await this.replace(janitor, run);
    return !isLost && janitor?.status.name !== 'RUNNING';
  }

  private async replace(
    { workflowId, runId, typedSearchAttributes }: WorkflowExecutionDescription,
    parent: Run,
  ): Promise<void> {
    const run = await firstArgumentOf<WatchedRun>(this.client, { workflowId, runId });
    if (!run) return;
    try {
      await this.client.workflow.start('janitor', {
        args: [{ ...run, workflowId: parent.workflowId, hasEnded: true }],
        workflowId,
        taskQueue: this.taskQueue,
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        typedSearchAttributes: typedSearchAttributes.getAll().filter(({ key }) => key.name === SUMMARY_ATTRIBUTE),
        // However many workers sweep, one janitor completes.
        workflowIdReusePolicy: 'ALLOW_DUPLICATE_FAILED_ONLY',
        staticSummary: `Cleans up ${releaseLabel(run.release)}, after a run that lost its janitor`,
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }
}

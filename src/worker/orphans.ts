import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, type Client, type WorkflowExecutionInfo } from '@temporalio/client';
import type { Logger } from '@temporalio/worker';
import { decodePayload } from '../client/temporal.js';
import type { RunLookup, WatchedRun } from '../engine/contract.js';
import { messageOf } from '../protocol/problems.js';
import { releaseLabel, SUMMARY_ATTRIBUTE, WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/workflows.js';

const SWEEP_MS = 10_000;

/**
 * Replaces the janitors that were terminated or cancelled, once their runs have ended. It finds them in Temporal, so
 * a worker needs no right to list anything in the cluster, and each cleans up as its run's own account.
 */
export class OrphanSweeper {
  /** The run IDs of the janitors that have a replacement. */
  private replaced = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly lookUp: RunLookup,
    private readonly logger: Logger,
  ) {}

  async runUntil(signal: AbortSignal): Promise<void> {
    const warn = (error: unknown): void => {
      if (!signal.aborted)
        this.logger.warn('Cannot look for runs that lost their janitor', { cause: messageOf(error) });
    };
    while (!signal.aborted) {
      await this.sweep(warn).catch(warn);
      await sleep(SWEEP_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  private async sweep(warn: (error: unknown) => void): Promise<void> {
    const query = `WorkflowType = "janitor" AND TaskQueue = ${JSON.stringify(this.taskQueue)} AND ExecutionStatus IN ("Terminated", "Canceled")`;
    const replaced = new Set<string>();
    for await (const janitor of this.client.workflow.list({ query })) {
      if (this.replaced.has(janitor.runId) || (await this.replace(janitor).catch(warn))) replaced.add(janitor.runId);
    }
    this.replaced = replaced;
  }

  /** Returns false while the janitor's run is open. */
  private async replace({
    workflowId,
    runId,
    parentExecution: parent,
    typedSearchAttributes,
  }: WorkflowExecutionInfo): Promise<boolean> {
    const { namespace } = this.client.options;
    const isOpen = async (run: { workflowId: string; runId: string }): Promise<boolean> =>
      (await this.lookUp({ ...run, temporalNamespace: namespace })) === 'open';
    if (parent && (await isOpen({ workflowId: parent.workflowId ?? '', runId: parent.runId ?? '' }))) return false;

    const { events } = await this.client.workflow.getHandle(workflowId, runId).fetchHistory();
    const payloads = events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads;
    const run = await decodePayload<WatchedRun>(this.client, payloads?.[0]);
    if (!run) return true;
    try {
      await this.client.workflow.start('janitor', {
        args: [{ ...run, workflowId: run.workflowId ?? parent?.workflowId, hasEnded: true }],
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
    return true;
  }
}

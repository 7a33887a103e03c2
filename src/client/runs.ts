import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import { shortDigest } from '../plan/names.js';
import type { RunRef } from '../protocol/failures.js';
import type { RunOptions } from '../protocol/options.js';
import {
  DEFAULT_TASK_QUEUE,
  payloadOf,
  RELEASE_ATTRIBUTE,
  releaseLabel,
  RETURNS_PROGRESS_MEMO,
  WORKFLOW_TASK_TIMEOUT_MS,
  type ReleaseRef,
  type Verb,
} from '../protocol/workflows.js';
import { NotFound, Unavailable } from './errors.js';
import { RunHandle, type Origin } from './handle.js';
import { runUrl } from './links.js';
import { temporalClient, temporalSettings, unreachable, type TemporalClientOptions } from './temporal.js';

export interface RunsOptions extends TemporalClientOptions {
  /** `falsework` by default. Give each cluster its own. */
  taskQueue?: string;
}

export interface Start {
  verb: Verb;
  release: ReleaseRef;
  target: unknown;
  options: RunOptions;
  /** By default made from the arguments, so that starting the same again attaches to it. */
  workflowId?: string;
  once?: boolean;
  returnsProgress?: boolean;
  origin?: Origin;
}

const WORKER_WAIT_MS = 3000;
const WORKFLOW_TASK_QUEUE = 1;

/** Starts and finds runs on Temporal. */
export class Runs {
  private constructor(
    readonly client: Client,
    readonly address: string,
    readonly taskQueue: string,
    private readonly ownsConnection: boolean,
  ) {}

  static async connect({ taskQueue = DEFAULT_TASK_QUEUE, ...options }: RunsOptions): Promise<Runs> {
    return new Runs(await temporalClient(options), temporalSettings(options).address, taskQueue, !options.temporal);
  }

  /** Temporal lists a worker for some minutes after its last poll. */
  async workers(): Promise<string[]> {
    const { namespace } = this.client.options;
    const request = { namespace, taskQueue: { name: this.taskQueue }, taskQueueType: WORKFLOW_TASK_QUEUE };
    const { pollers } = await this.client.workflowService.describeTaskQueue(request).catch((error: unknown) => {
      throw unreachable(this.address, error);
    });
    return pollers.map(({ identity }) => identity ?? '');
  }

  async requireWorker(otherwise = ', or add --embedded to do without one'): Promise<void> {
    const giveUpAt = Date.now() + WORKER_WAIT_MS;
    while ((await this.workers()).length === 0) {
      if (Date.now() < giveUpAt) await sleep(100);
      else
        throw new Unavailable(
          `No worker is on task queue "${this.taskQueue}" at ${this.address}, so nothing was started.\nRun "falsework worker" beside the cluster${otherwise}.`,
        );
    }
  }

  async start<Result>(start: Start): Promise<RunHandle<Result>> {
    const { verb, release, target, origin, once, workflowId = workflowIdOf(start, this.taskQueue) } = start;
    const options = {
      workflowId,
      taskQueue: this.taskQueue,
      args: [payloadOf(verb, target, start.options)],
      staticSummary: `${verb} ${releaseLabel(release)}${start.options.dryRun ? ' (dry run)' : ''}`,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      ...(start.returnsProgress && { memo: { [RETURNS_PROGRESS_MEMO]: true } }),
      ...(once && { workflowIdReusePolicy: 'REJECT_DUPLICATE' as const }),
    };
    try {
      const { firstExecutionRunId: runId } = await this.client.workflow.start(verb, options);
      return this.handle(release, { workflowId, runId }, false, origin);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      return this.handle(release, await this.client.workflow.getHandle(workflowId).describe(), true, origin);
    }
  }

  async find<Result>(release: ReleaseRef, workflowId: string): Promise<RunHandle<Result> | undefined> {
    try {
      return this.handle(release, await this.client.workflow.getHandle(workflowId).describe(), true);
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }

  /** The open runs of a release: the one that holds its lock first, then those that wait for it. */
  async open(release: ReleaseRef, holder: RunRef | undefined): Promise<RunHandle<unknown>[]> {
    const held =
      holder &&
      (await this.client.workflow
        .getHandle(holder.workflowId, holder.runId)
        .describe()
        .catch((error: unknown) => {
          if (!(error instanceof WorkflowNotFoundError)) throw error;
          throw new NotFound(
            `${releaseLabel(release)} is held by workflow ${holder.workflowId} on another Temporal, at ${holder.temporalAddress}.`,
          );
        }));
    const listed = await this.listOpen(release);
    const runs = [
      ...(held?.status.name === 'RUNNING' ? [held] : []),
      ...listed.filter(({ runId }) => runId !== held?.runId),
    ];
    return runs.map((run) => this.handle(release, run, true));
  }

  async close(): Promise<void> {
    if (this.ownsConnection) await this.client.connection.close();
  }

  private async listOpen(release: ReleaseRef): Promise<Pick<RunRef, 'workflowId' | 'runId'>[]> {
    const list = async (filter: string): Promise<Pick<RunRef, 'workflowId' | 'runId'>[]> => {
      const query = `ExecutionStatus = "Running" AND TaskQueue = ${JSON.stringify(this.taskQueue)} AND (${filter})`;
      const open = [];
      // The listing lags behind, so each is asked itself.
      for await (const { workflowId, runId } of this.client.workflow.list({ query })) {
        const { status } = await this.client.workflow.getHandle(workflowId, runId).describe();
        if (status.name === 'RUNNING') open.push({ workflowId, runId });
      }
      return open;
    };
    const byId = `WorkflowId STARTS_WITH ${JSON.stringify(idPrefixOf(release))}`;
    return list(`${byId} OR ${RELEASE_ATTRIBUTE} = ${JSON.stringify(releaseLabel(release))}`).catch(() => list(byId));
  }

  private handle<Result>(
    release: ReleaseRef,
    { workflowId, runId }: Pick<RunRef, 'workflowId' | 'runId'>,
    isAttached: boolean,
    origin?: Origin,
  ): RunHandle<Result> {
    const url = runUrl({
      temporalAddress: this.address,
      temporalNamespace: this.client.options.namespace,
      workflowId,
      runId,
    });
    return new RunHandle(this.client, { release, workflowId, runId, url, isAttached }, origin);
  }
}

/** The same for the same request, whoever makes it. */
export function workflowIdOf(
  { verb, release, target, options: { by, commit, note, ...options } }: Start,
  taskQueue: string,
): string {
  return `${idPrefixOf(release)}${verb}.${shortDigest(JSON.stringify([taskQueue, [target, options]]))}`;
}

/** Lets a release's runs be found on a server that lacks our search attribute. Neither name can hold a dot. */
export function idPrefixOf({ namespace, name }: ReleaseRef): string {
  return `${namespace}.${name}.`;
}

import { setTimeout as sleep } from 'node:timers/promises';
import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowStartOptions,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { valueAt } from '../collections.js';
import { shortDigest } from '../plan/names.js';
import type { RunRef } from '../protocol/failures.js';
import type { RunOptions } from '../protocol/options.js';
import { refuse } from '../protocol/problems.js';
import {
  DEFAULT_TASK_QUEUE,
  idPrefixOf,
  isResourceWithOptions,
  payloadOf,
  RELEASE_ATTRIBUTE,
  releaseLabel,
  RETURNS_PROGRESS_MEMO,
  WAITING_QUERY,
  WORKFLOW_TASK_TIMEOUT_MS,
  type ReleaseRef,
  type Verb,
} from '../protocol/workflows.js';
import { encrypts, isEncrypting, KEYS_VARIABLE } from './encryption.js';
import { NotFound, Unavailable } from './errors.js';
import { RunHandle } from './handle.js';
import { runUrl } from './links.js';
import { listLater, listOfRelease, listOpen } from './listing.js';
import {
  describeIfKnown,
  firstArgumentOf,
  temporalClient,
  temporalSettings,
  unreachable,
  type RunIds,
  type TemporalClientOptions,
} from './temporal.js';
import type { Origin, WorkflowRunInfo } from './workflow-run.js';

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
/** The activities that a run can be in while it holds no lock. */
const WITHOUT_LOCK = ['open', 'preview', 'close', 'deleteNamespace'];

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

  /** The same connection, for another task queue. */
  on(taskQueue: string): Runs {
    return new Runs(this.client, this.address, taskQueue, false);
  }

  /** The runs in which a step waits for approval, on a server that has our search attributes. */
  async awaitingApproval(): Promise<{ release: string; taskQueue: string }[]> {
    const query = `${WAITING_QUERY} AND ${RELEASE_ATTRIBUTE} IS NOT NULL`;
    const attribute = defineSearchAttributeKey(RELEASE_ATTRIBUTE, 'KEYWORD');
    const waiting = [];
    for await (const { typedSearchAttributes, taskQueue } of this.client.workflow.list({ query }))
      waiting.push({ release: typedSearchAttributes.get(attribute) ?? '', taskQueue });
    return waiting;
  }

  /** The one that polled last comes first. Temporal lists a worker for some minutes after its last poll. */
  async workers(): Promise<string[]> {
    const { namespace } = this.client.options;
    const request = { namespace, taskQueue: { name: this.taskQueue }, taskQueueType: WORKFLOW_TASK_QUEUE };
    const { pollers } = await this.client.workflowService.describeTaskQueue(request).catch((error: unknown) => {
      throw unreachable(this.address, error);
    });
    const timeOf = ({ lastAccessTime: time }: (typeof pollers)[number]): number =>
      Number(time?.seconds) + (time?.nanos ?? 0) / 1e9;
    return pollers.toSorted((a, b) => timeOf(b) - timeOf(a)).map(({ identity }) => identity ?? '');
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

  /** Temporal records an input before any worker sees it, so only the client can keep it from being in the clear. */
  async requireKeys(): Promise<void> {
    if (encrypts(this.client.options.loadedDataConverter) || !isEncrypting((await this.workers())[0] ?? '')) return;
    refuse(
      `the workers on task queue "${this.taskQueue}" encrypt, so nothing was started; set ${KEYS_VARIABLE} to their keys`,
    );
  }

  async start<Result>(start: Start): Promise<RunHandle<Result>> {
    const { verb, release, target, origin, once, workflowId = workflowIdOf(start, this.taskQueue) } = start;
    const { run, existing } = await this.startOnce(verb, {
      workflowId,
      args: [payloadOf(verb, target, start.options)],
      staticSummary: `${start.options.dryRun ? 'dry run: ' : ''}${verb} ${releaseLabel(release)}`,
      ...(start.returnsProgress && { memo: { [RETURNS_PROGRESS_MEMO]: true } }),
      ...(once && { workflowIdReusePolicy: 'REJECT_DUPLICATE' as const }),
    });
    const instead = existing && takesItsTurn(start) && (await this.idAfterLaterRuns(release, existing));
    return instead
      ? this.start({ ...start, workflowId: instead })
      : this.handle(release, run, existing !== undefined, origin);
  }

  /** Starts a workflow, unless there is one of that ID already. */
  async startOnce(
    type: Verb | 'rollout',
    options: Omit<WorkflowStartOptions, 'taskQueue'> & { args: [unknown] },
  ): Promise<{ run: RunIds; existing?: WorkflowExecutionDescription }> {
    await this.requireKeys();
    const { workflowId } = options;
    try {
      const all = { ...options, taskQueue: this.taskQueue, workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS };
      return { run: { workflowId, runId: (await this.client.workflow.start(type, all)).firstExecutionRunId } };
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const existing = await this.client.workflow.getHandle(workflowId).describe();
      return { run: existing, existing };
    }
  }

  async find<Result>(release: ReleaseRef, workflowId: string): Promise<RunHandle<Result> | undefined> {
    const run = await describeIfKnown(this.client, { workflowId });
    return run && this.handle(release, run, true);
  }

  locate({ workflowId, runId }: RunIds): Omit<RunRef, 'startedAt'> {
    return { temporalAddress: this.address, temporalNamespace: this.client.options.namespace, workflowId, runId };
  }

  infoOf({ workflowId, runId }: RunIds): Omit<WorkflowRunInfo, 'isAttached'> {
    return { workflowId, runId, url: runUrl(this.locate({ workflowId, runId })) };
  }

  /** The open runs of a release: the one that holds its lock first, then those that wait for it. */
  async open(
    release: ReleaseRef,
    cluster?: { id?: string; readHolder(): Promise<RunRef | undefined> },
  ): Promise<RunHandle<unknown>[]> {
    // In this order, so that a run which was listed as holding a lock, and does not hold this one, is another cluster's.
    const listed = await listOfRelease(release, this.taskQueue, (filter) => listOpen(this.client, filter));
    const holder = await cluster?.readHolder();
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
    const others = listed.filter(({ runId }) => runId !== held?.runId);
    const isElsewhere = await Promise.all(
      others.map((run) => (cluster ? this.isElsewhere(run, cluster.id) : Promise.resolve(false))),
    );
    const runs = [...(held?.status.name === 'RUNNING' ? [held] : []), ...others.filter((_, at) => !isElsewhere[at])];
    return runs.map((run) => this.handle(release, run, true));
  }

  async close(): Promise<void> {
    if (this.ownsConnection) await this.client.connection.close();
  }

  /** If another request has come since, the same one again is newer than that, and cannot take the first one's place. */
  private async idAfterLaterRuns(
    release: ReleaseRef,
    { workflowId, startTime }: WorkflowExecutionDescription,
  ): Promise<string | undefined> {
    const first = { workflowId, startedAt: startTime.getTime() };
    const last = (await listLater(this.client, release, this.taskQueue, first)).at(-1);
    return (
      last && (last.workflowId.startsWith(workflowId) ? last.workflowId : `${workflowId}.${shortDigest(last.runId)}`)
    );
  }

  /** For a run that does not hold its release in this cluster. A release of that name may be in others too. */
  private async isElsewhere(
    { workflowId, runId, raw }: WorkflowExecutionDescription,
    cluster: string | undefined,
  ): Promise<boolean> {
    const payload = await firstArgumentOf(this.client, { workflowId, runId });
    const intended = valueAt(payload, isResourceWithOptions(payload) ? ['options', 'cluster'] : ['cluster']);
    if (intended && cluster) return intended !== cluster;
    return (raw.pendingActivities ?? []).some(({ activityType }) => !WITHOUT_LOCK.includes(activityType?.name ?? ''));
  }

  private handle<Result>(release: ReleaseRef, run: RunIds, isAttached: boolean, origin?: Origin): RunHandle<Result> {
    return new RunHandle(this.client, { release, ...this.infoOf(run), isAttached }, origin);
  }
}

/** Never a rollback, since a second one would go further back. */
function takesItsTurn({ verb, workflowId, options: { ifBusy = 'fail' } }: Start): boolean {
  return workflowId === undefined && verb !== 'rollback' && ifBusy !== 'fail';
}

/** The same for the same request, whoever makes it. */
export function workflowIdOf(
  { verb, release, target, options: { by, commit, note, ...options } }: Start,
  taskQueue: string,
): string {
  return `${idPrefixOf(release)}${verb}.${shortDigest(JSON.stringify([taskQueue, [target, options]]))}`;
}

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CancelledFailure,
  isGrpcServiceError,
  ServiceError,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
  WorkflowNotFoundError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import { runErrorIn } from '../protocol/failures.js';
import { asGiven, located, type Locate, type Problem } from '../protocol/problems.js';
import type { Heartbeat } from '../protocol/progress.js';
import { PROGRESS_QUERY } from '../protocol/workflows.js';
import { Stopped } from './errors.js';
import { decodePayload, type RunIds } from './temporal.js';

export interface WorkflowRunInfo extends RunIds {
  /** The run's page in Temporal's UI, if its address is known. */
  url?: string;
  /** Whether the same run was under way already. */
  isAttached: boolean;
}

/** What the client knows of a run's input, and the worker does not. */
export interface Origin {
  locate: Locate;
  warnings: Problem[];
}

const UPDATE_TIMEOUT_MS = 10_000;
const RECONNECT_MS = 1000;
const [UNAVAILABLE, DEADLINE_EXCEEDED, NOT_FOUND] = [14, 4, 5];

/** What the handles of deploys and of Rollouts share. */
export abstract class WorkflowRun<Info extends WorkflowRunInfo> {
  protected run: RunIds;
  private answered?: { key: string; answer: unknown };

  constructor(
    protected readonly client: Client,
    readonly info: Info,
    private readonly origin: Origin = { locate: asGiven, warnings: [] },
  ) {
    this.run = info;
  }

  /** What the client found in the input. The progress and the result have these too, and the worker's. */
  get inputWarnings(): Problem[] {
    return this.origin.warnings;
  }

  protected get handle(): WorkflowHandle {
    return this.client.workflow.getHandle(this.run.workflowId, this.run.runId);
  }

  /** Temporal keeps the reason in the run's history. */
  protected async requestCancellation(by: string | undefined): Promise<void> {
    const { workflowService, options } = this.client;
    const { workflowId, runId } = this.run;
    const request = {
      namespace: options.namespace,
      workflowExecution: { workflowId, runId },
      identity: options.identity,
      requestId: randomUUID(),
      reason: by && `Cancelled by ${by}`,
    };
    await workflowService.requestCancelWorkflowExecution(request).catch((error: unknown) => {
      throw isGrpcServiceError(error) && Number(error.code) === NOT_FOUND
        ? new WorkflowNotFoundError(error.details, workflowId, runId)
        : error;
    });
  }

  /** The workflow's result, waited for across restarts of Temporal. `ownErrorIn` knows the failures of its type. */
  protected async outcome<Result>(ownErrorIn?: (error: unknown) => Error | undefined): Promise<Result> {
    for (; ; await sleep(RECONNECT_MS)) {
      try {
        return (await this.handle.result()) as Result;
      } catch (error) {
        if (error instanceof WorkflowFailedError) throw ownErrorIn?.(error) ?? this.typed(error);
        const { code } = (error as { cause?: { code?: number } }).cause ?? {};
        if (code !== UNAVAILABLE && code !== DEADLINE_EXCEEDED) throw error;
      }
    }
  }

  /** Temporal Cloud bills each query. The answer changes only with the history, so with `mayKeep` it is kept till then. */
  protected async query<Answer>(
    { runId, historyLength }: WorkflowExecutionDescription,
    mayKeep = true,
    version = historyLength,
  ): Promise<Answer> {
    const key = `${runId} ${version}`;
    const answer =
      mayKeep && this.answered?.key === key ? this.answered.answer : await this.handle.query(PROGRESS_QUERY);
    this.answered = mayKeep ? { key, answer } : undefined;
    return structuredClone(answer) as Answer;
  }

  /** An update can refuse and reply, but needs a worker. If none answers, a signal waits for one, and there is no reply. */
  protected async send<Reply>(name: string, argument: unknown): Promise<Reply | undefined> {
    try {
      const update = (): Promise<Reply> => this.handle.executeUpdate<Reply, [unknown]>(name, { args: [argument] });
      return await this.client.withDeadline(Date.now() + UPDATE_TIMEOUT_MS, update);
    } catch (error) {
      // Temporal also drops an update when the workflow task that carries it fails, or the run is too busy for it.
      const isUnanswered = error instanceof WorkflowUpdateRPCTimeoutOrCancelledError || error instanceof ServiceError;
      if (!isUnanswered) throw runErrorIn(error) ?? error;
      await this.handle.signal<[unknown]>(name, argument);
    }
  }

  /** With the warnings at their places in the input, and the client's own before them. */
  protected placed<Told extends { warnings?: Problem[] }>(told: Told): Told {
    const warnings = [...this.origin.warnings, ...(told.warnings ?? []).map(this.origin.locate)];
    return warnings.length > 0 ? { ...told, warnings } : told;
  }

  private typed(error: WorkflowFailedError): unknown {
    const known = runErrorIn(error);
    if (known) return located(known, this.origin.locate);
    if (error.cause instanceof CancelledFailure) return new Stopped('cancelled');
    if (error.cause instanceof TerminatedFailure) return new Stopped('terminated');
    if (error.cause instanceof TimeoutFailure) return new Stopped('timed out');
    let cause: Error = error;
    while (cause.cause instanceof Error) cause = cause.cause;
    return new Error(`The run failed unexpectedly: ${cause.message}`, { cause: error });
  }
}

/** What a run's activities wait for. They say so in their heartbeats, which cost no query to read. */
export async function waitsIn(
  client: Client,
  { raw }: WorkflowExecutionDescription,
): Promise<(Heartbeat & { isApproval?: boolean })[]> {
  const reasons = (raw.pendingActivities ?? []).map(async ({ activityType, heartbeatDetails, lastFailure }) => {
    const beat = await decodePayload<Heartbeat>(client, heartbeatDetails?.payloads?.[0]);
    if (beat?.reason) return [{ ...beat, isApproval: activityType?.name === 'awaitApproval' }];
    if (lastFailure?.applicationFailureInfo?.type !== 'Transient') return [];
    const { message } =
      (await decodePayload<{ message: string }>(client, lastFailure.encodedAttributes)) ?? lastFailure;
    return [{ reason: `retrying: ${message}` }];
  });
  return (await Promise.all(reasons)).flat();
}

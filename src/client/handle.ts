import { setTimeout as sleep } from 'node:timers/promises';
import {
  CancelledFailure,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import type { ApprovalReply, ApprovalRequest } from '../protocol/approvals.js';
import { runErrorIn } from '../protocol/failures.js';
import { asGiven, located, type Locate, type Problem } from '../protocol/problems.js';
import { STAGES, type Heartbeat, type Progress } from '../protocol/progress.js';
import { APPROVE_UPDATE, PROGRESS_QUERY, type ReleaseRef } from '../protocol/workflows.js';
import { Stopped } from './errors.js';
import { decodePayload } from './temporal.js';

export interface RunInfo {
  release: ReleaseRef;
  workflowId: string;
  runId: string;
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

const QUERY_TIMEOUT_MS = 4000;
const UPDATE_TIMEOUT_MS = 10_000;
const RECONNECT_MS = 1000;
const STARTED = 2;
const [UNAVAILABLE, DEADLINE_EXCEEDED] = [14, 4];

/** A deploy, rollback or destroy that has been started. Dropping the handle leaves it running. */
export class RunHandle<Result> {
  private readonly handle: WorkflowHandle;
  private answered?: { historyLength: number; progress: Progress };
  private lastProgress?: Progress;

  constructor(
    private readonly client: Client,
    readonly info: RunInfo,
    private readonly origin: Origin = { locate: asGiven, warnings: [] },
  ) {
    this.handle = client.workflow.getHandle(info.workflowId, info.runId);
  }

  /** Throws `InvalidInput`, `Busy`, `StepFailed`, `Superseded` or `Stopped`. It outlasts a restart of Temporal. */
  async result(): Promise<Result> {
    const { progress, ...rest } = (await resultOf(this.handle, (error) => this.typed(error))) as {
      progress?: Progress;
    };
    this.lastProgress = progress;
    const result = rest as Result & { warnings?: Problem[] };
    const warnings = this.placed(result.warnings ?? []);
    return warnings.length > 0 ? { ...result, warnings } : result;
  }

  /** Each step's state, with the live reason for each wait. It takes a worker to answer. */
  async progress(): Promise<Progress> {
    if (this.lastProgress) return { ...this.lastProgress, warnings: this.placed(this.lastProgress.warnings) };
    const ask = async (): Promise<[Progress, Heartbeat[]]> => {
      const description = await this.handle.describe();
      return Promise.all([this.query(description), this.reasons(description)]);
    };
    const [progress, reasons] = await this.client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, ask);
    for (const { step, reason } of reasons) {
      const subject =
        step === undefined || step === STAGES.verify
          ? progress
          : progress.steps.find(({ name, state }) => name === step && state === 'running');
      if (subject) subject.reason = reason;
    }
    return { ...progress, warnings: this.placed(progress.warnings) };
  }

  async cancel(): Promise<void> {
    await this.handle.cancel();
  }

  /** Without a step, approves those that are waiting. Throws `InvalidInput` if the run refuses. */
  async approve(request: ApprovalRequest = {}): Promise<ApprovalReply> {
    const message =
      'No worker answered, so the approval is unchecked. Temporal keeps it, and the run takes it if its step and revision match.';
    const reply = await send<ApprovalReply>(this.client, this.handle, APPROVE_UPDATE, request);
    return reply ?? { steps: request.step ? [request.step] : [], inAdvance: false, message };
  }

  /** Temporal Cloud bills each query. The answer changes only with the history, so it is kept while a worker waits. */
  private async query({ historyLength, raw }: WorkflowExecutionDescription): Promise<Progress> {
    const pending = raw.pendingActivities ?? [];
    const isWaiting =
      !raw.pendingWorkflowTask && pending.length > 0 && pending.every(({ state }) => Number(state) === STARTED);
    const known = isWaiting && this.answered?.historyLength === historyLength ? this.answered.progress : undefined;
    const progress = known ?? (await this.handle.query<Progress>(PROGRESS_QUERY));
    this.answered = isWaiting ? { historyLength, progress } : undefined;
    return structuredClone(progress);
  }

  private async reasons({ raw }: WorkflowExecutionDescription): Promise<Heartbeat[]> {
    const reasons = (raw.pendingActivities ?? []).map(
      async ({ heartbeatDetails, lastFailure }): Promise<Heartbeat[]> => {
        const beat = await decodePayload<Heartbeat>(this.client, heartbeatDetails?.payloads?.[0]);
        if (beat?.reason) return [beat];
        if (lastFailure?.applicationFailureInfo?.type !== 'Transient') return [];
        const { message } =
          (await decodePayload<{ message: string }>(this.client, lastFailure.encodedAttributes)) ?? lastFailure;
        return [{ reason: `retrying: ${message}` }];
      },
    );
    return (await Promise.all(reasons)).flat();
  }

  private placed(warnings: Problem[]): Problem[] {
    return [...this.origin.warnings, ...warnings.map(this.origin.locate)];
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

/** A workflow's result, waited for across restarts of Temporal. `typed` gives the error to throw for its failure. */
export async function resultOf(
  handle: WorkflowHandle,
  typed: (error: WorkflowFailedError) => unknown,
): Promise<unknown> {
  for (; ; await sleep(RECONNECT_MS)) {
    try {
      return await handle.result();
    } catch (error) {
      if (error instanceof WorkflowFailedError) throw await typed(error);
      const { code } = (error as { cause?: { code?: number } }).cause ?? {};
      if (code !== UNAVAILABLE && code !== DEADLINE_EXCEEDED) throw error;
    }
  }
}

/** An update can refuse and reply, but needs a worker. If none answers, a signal waits for one, and there is no reply. */
export async function send<Reply>(
  client: Client,
  handle: WorkflowHandle,
  name: string,
  argument: unknown,
): Promise<Reply | undefined> {
  try {
    const update = (): Promise<Reply> => handle.executeUpdate<Reply, [unknown]>(name, { args: [argument] });
    return await client.withDeadline(Date.now() + UPDATE_TIMEOUT_MS, update);
  } catch (error) {
    if (!(error instanceof WorkflowUpdateRPCTimeoutOrCancelledError)) throw runErrorIn(error) ?? error;
    await handle.signal<[unknown]>(name, argument);
  }
}

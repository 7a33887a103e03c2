import {
  CancelledFailure,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
  type Client,
  type WorkflowHandle,
} from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { located, type Locate } from '../engine/index.js';
import { runErrorIn } from '../protocol/failures.js';
import type { Problem } from '../protocol/problems.js';
import type { Heartbeat, Progress } from '../protocol/progress.js';
import { APPROVE_SIGNAL, PROGRESS_QUERY, type ReleaseRef } from '../protocol/workflows.js';
import { Stopped } from './errors.js';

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
const RECONNECT_MS = 1000;
const [UNAVAILABLE, DEADLINE_EXCEEDED] = [14, 4];

/** A deploy, rollback or destroy that has been started. Dropping the handle leaves it running. */
export class RunHandle<Result> {
  private readonly handle: WorkflowHandle;

  constructor(
    private readonly client: Client,
    readonly info: RunInfo,
    private readonly origin: Origin = { locate: (problem) => problem, warnings: [] },
  ) {
    this.handle = client.workflow.getHandle(info.workflowId, info.runId);
  }

  /** Throws `InvalidInput`, `Busy`, `StepFailed`, `Superseded` or `Stopped`. It outlasts a restart of Temporal. */
  async result(): Promise<Result> {
    for (;;) {
      try {
        const result = (await this.handle.result()) as Result & { warnings?: Problem[] };
        const warnings = this.placed(result.warnings ?? []);
        return warnings.length > 0 ? { ...result, warnings } : result;
      } catch (error) {
        if (error instanceof WorkflowFailedError) throw this.typed(error);
        const { code } = (error as { cause?: { code?: number } }).cause ?? {};
        if (code !== UNAVAILABLE && code !== DEADLINE_EXCEEDED) throw error;
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }
  }

  /** Each step's state, with the live reason for each wait. It takes a worker to answer. */
  async progress(): Promise<Progress> {
    const ask = (): Promise<[Progress, Heartbeat[]]> =>
      Promise.all([this.handle.query<Progress>(PROGRESS_QUERY), this.reasons()]);
    const [progress, reasons] = await this.client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, ask);
    for (const { step, reason } of reasons) {
      const subject =
        step === undefined ? progress : progress.steps.find(({ name, state }) => name === step && state === 'running');
      if (subject) subject.reason = reason;
    }
    return { ...progress, warnings: this.placed(progress.warnings) };
  }

  async cancel(): Promise<void> {
    await this.handle.cancel();
  }

  /** Without a name, approves the steps that are waiting now. */
  approve(step?: string): Promise<void> {
    return this.handle.signal<string[]>(APPROVE_SIGNAL, ...(step ? [step] : []));
  }

  private async reasons(): Promise<Heartbeat[]> {
    const { raw } = await this.handle.describe();
    const reasons = (raw.pendingActivities ?? []).map(
      async ({ heartbeatDetails, lastFailure }): Promise<Heartbeat[]> => {
        const beat = await this.decode<Heartbeat>(heartbeatDetails?.payloads?.[0]);
        if (beat?.reason) return [beat];
        if (lastFailure?.applicationFailureInfo?.type !== 'Transient') return [];
        const { message } = (await this.decode<{ message: string }>(lastFailure.encodedAttributes)) ?? lastFailure;
        return [{ reason: `retrying: ${message}` }];
      },
    );
    return (await Promise.all(reasons)).flat();
  }

  /** The SDK leaves the payloads of pending activities as the server sent them. */
  private async decode<Value>(encoded: Payload | null | undefined): Promise<Value | undefined> {
    const { payloadCodecs, payloadConverter } = this.client.options.loadedDataConverter;
    let payloads = encoded ? [encoded] : [];
    for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
    return payloads[0] && payloadConverter.fromPayload<Value | undefined>(payloads[0]);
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

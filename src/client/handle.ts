import type { WorkflowExecutionDescription } from '@temporalio/client';
import type { ApprovalReply, ApprovalRequest } from '../protocol/approvals.js';
import type { Problem } from '../protocol/problems.js';
import { STAGES, type Heartbeat, type Progress } from '../protocol/progress.js';
import { APPROVE_UPDATE, type ReleaseRef } from '../protocol/workflows.js';
import { waitsIn, WorkflowRun, type WorkflowRunInfo } from './workflow-run.js';

export interface RunInfo extends WorkflowRunInfo {
  release: ReleaseRef;
}

const QUERY_TIMEOUT_MS = 4000;
const STARTED = 2;

/** A deploy, rollback or destroy that has been started. Dropping the handle leaves it running. */
export class RunHandle<Result> extends WorkflowRun<RunInfo> {
  private lastProgress?: Progress;

  /** Throws `InvalidInput`, `Busy`, `StepFailed`, `Superseded` or `Stopped`. It outlasts a restart of Temporal. */
  async result(): Promise<Result> {
    const { progress, ...result } = await this.outcome<{ progress?: Progress; warnings?: Problem[] }>();
    this.lastProgress = progress;
    return this.placed(result) as Result;
  }

  /** Each step's state, with the live reason for each wait. It takes a worker to answer. */
  async progress(): Promise<Progress> {
    if (this.lastProgress) return this.placed(this.lastProgress);
    const ask = async (): Promise<[Progress, Heartbeat[]]> => {
      const run = await this.handle.describe();
      return Promise.all([
        this.query<Progress>(run, run.status.name !== 'RUNNING' || isWaiting(run)),
        waitsIn(this.client, run),
      ]);
    };
    const [progress, reasons] = await this.client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, ask);
    for (const { step, reason } of reasons) {
      const subject =
        step === undefined || step === STAGES.verify
          ? progress
          : progress.steps.find(({ name, state }) => name === step && state === 'running');
      if (subject) subject.reason = reason;
    }
    return this.placed(progress);
  }

  async cancel({ by }: { by?: string } = {}): Promise<void> {
    await this.requestCancellation(by);
  }

  /** Without a step, approves those that are waiting. Throws `InvalidInput` if the run refuses. */
  async approve(request: ApprovalRequest = {}): Promise<ApprovalReply> {
    const message =
      'No worker answered, so the approval is unchecked. Temporal keeps it, and the run takes it if its step and revision match.';
    const reply = await this.send<ApprovalReply>(APPROVE_UPDATE, request);
    return reply ?? { steps: request.step ? [request.step] : [], inAdvance: false, message };
  }
}

/** Local activities change a run's progress before its history shows them. */
function isWaiting({ raw }: WorkflowExecutionDescription): boolean {
  const pending = raw.pendingActivities ?? [];
  return !raw.pendingWorkflowTask && pending.length > 0 && pending.every(({ state }) => Number(state) === STARTED);
}

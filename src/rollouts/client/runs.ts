import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type WorkflowExecutionInfo,
} from '@temporalio/client';
import { shortDigest } from '../../plan/names.js';
import { Busy } from '../../protocol/failures.js';
import { rolloutId } from '../protocol.js';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/workflows.js';
import { NotFound } from '../../client/errors.js';
import type { Origin } from '../../client/handle.js';
import { runUrl } from '../../client/links.js';
import type { Runs } from '../../client/runs.js';
import { RolloutHandle, type RolloutInfo } from './handle.js';
import type { PreparedRollout } from './index.js';

/** One Rollout of the past, or the one that is running. */
export interface RolloutRecord extends Omit<RolloutInfo, 'isAttached'> {
  outcome: string;
  cause?: string;
  startedAt: string;
  endedAt?: string;
  by?: string;
  commit?: string;
  note?: string;
}

type Execution = Omit<WorkflowExecutionInfo, 'raw'>;

const DIGEST_LENGTH = 32;

/** Starts and finds Rollouts on Temporal. */
export class RolloutRuns {
  constructor(
    private readonly runs: Runs,
    private readonly user: () => Promise<string | undefined>,
  ) {}

  async start(
    input: PreparedRollout['input'],
    { by, origin, waits }: { by?: string; origin: Origin; waits: boolean },
  ): Promise<RolloutHandle> {
    const { client, taskQueue, address } = this.runs;
    const { name } = input.resource.metadata;
    const workflowId = rolloutId(name);
    const { commit, note, ifBusy, ...options } = input.options ?? {};
    const digest = shortDigest(JSON.stringify([taskQueue, input.resource, options]), DIGEST_LENGTH);
    await this.runs.requireKeys();
    for (;;) {
      try {
        const { firstExecutionRunId } = await client.workflow.start('rollout', {
          workflowId,
          taskQueue,
          args: [input],
          memo: {
            digest,
            startedAt: new Date().toISOString(),
            ...(by && { by }),
            ...(commit && { commit }),
            ...(note && { note }),
          },
          staticSummary: `rollout ${name}`,
          workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        });
        return this.handle(name, firstExecutionRunId, false, origin);
      } catch (error) {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }
      const { runId, memo, startTime } = await client.workflow.getHandle(workflowId).describe();
      if (memo?.digest === digest) return this.handle(name, runId, true, origin);
      const holder = { temporalAddress: address, temporalNamespace: client.options.namespace, workflowId, runId };
      if (!waits) throw Object.assign(new Busy({ ...holder, startedAt: startTime.getTime() }), { message: busy(name) });
      await Promise.allSettled([this.handle(name, runId, true).result()]);
    }
  }

  async latest(name: string): Promise<RolloutHandle> {
    try {
      return this.handle(name, (await this.runs.client.workflow.getHandle(rolloutId(name)).describe()).runId, true);
    } catch (error) {
      throw error instanceof WorkflowNotFoundError ? this.notFound(name) : error;
    }
  }

  async history(name: string): Promise<RolloutRecord[]> {
    const { workflow } = this.runs.client;
    const { workflowId, runId } = (await this.latest(name)).info;
    // The listing lags behind, so the latest is asked itself.
    const all: Execution[] = [await workflow.getHandle(workflowId, runId).describe()];
    const query = `WorkflowId = ${JSON.stringify(workflowId)} AND ExecutionStatus != "ContinuedAsNew"`;
    for await (const run of workflow.list({ query })) if (run.runId !== runId && run.closeTime) all.push(run);
    return all.sort((a, b) => a.startTime.getTime() - b.startTime.getTime()).map((run) => this.recordOf(name, run));
  }

  private recordOf(name: string, { runId, memo, status, startTime, closeTime }: Execution): RolloutRecord {
    const { outcome, cause, startedAt, by, commit, note } = (memo ?? {}) as Partial<RolloutRecord>;
    return {
      ...this.infoOf(name, runId),
      outcome: outcome ?? status.name.toLowerCase().replace('_', ' '),
      cause,
      startedAt: startedAt ?? startTime.toISOString(),
      endedAt: closeTime?.toISOString(),
      by,
      commit,
      note,
    };
  }

  private handle(name: string, runId: string, isAttached: boolean, origin?: Origin): RolloutHandle {
    return new RolloutHandle(this.runs.client, { ...this.infoOf(name, runId), isAttached }, this.user, origin);
  }

  private infoOf(name: string, runId: string): Omit<RolloutInfo, 'isAttached'> {
    const { client, address: temporalAddress } = this.runs;
    const run = { workflowId: rolloutId(name), runId };
    return { name, ...run, url: runUrl({ temporalAddress, temporalNamespace: client.options.namespace, ...run }) };
  }

  private notFound(name: string): NotFound {
    return new NotFound(`Temporal at ${this.runs.address} knows no Rollout ${name}.`);
  }
}

function busy(name: string): string {
  return `Another Rollout ${name} is running. See "falsework status rollout/${name}", and cancel it or pass --if-busy wait (in code, ifBusy).`;
}

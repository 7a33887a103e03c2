import { WorkflowNotFoundError, type Client, type WorkflowExecutionDescription } from '@temporalio/client';
import { NotFound, Stopped } from '../../client/errors.js';
import { WorkflowRun, type Origin, type WorkflowRunInfo } from '../../client/workflow-run.js';
import {
  RolloutFailed,
  rolloutFailureIn,
  type RolloutCommand,
  type RolloutProgress,
  type RolloutRef,
  type TargetProgress,
  type UndoRequest,
  type WaveApprovalRequest,
  type WaveProgress,
} from '../protocol.js';
import { progressOf } from '../rules/progress.js';
import { howToGoOn } from '../text.js';
import { stateOfOldRun } from '../upgrade.js';
import { isOver, lastRunAfter, memoIn } from './chain.js';

export type RolloutInfo = WorkflowRunInfo & RolloutRef;

type Remark = Pick<UndoRequest, 'by' | 'comment'>;

const WORKER_WAIT_MS = 10_000;

/** A Rollout that has been started. Dropping the handle leaves it running. Each command gives its reply. */
export class RolloutHandle extends WorkflowRun<RolloutInfo> {
  constructor(
    client: Client,
    info: RolloutInfo,
    private readonly user: () => Promise<string | undefined> = () => Promise.resolve(undefined),
    origin?: Origin,
  ) {
    super(client, info, origin);
  }

  /** Throws `InvalidInput`, `RolloutFailed` or `Stopped`. It outlasts a restart of Temporal, and a reset. */
  async result(): Promise<RolloutProgress> {
    const { runId } = this.run;
    try {
      return this.placed(await this.outcome<RolloutProgress>(rolloutFailureIn));
    } catch (error) {
      if (error instanceof RolloutFailed) throw new RolloutFailed(this.placed(error.progress));
      if (!(error instanceof Stopped)) throw error;
      if ((await this.catchUp()).runId !== runId) return this.result();
      // Temporal keeps no result of a workflow that was stopped.
      const progress = error.how === 'cancelled' && (await this.progress().catch(() => undefined));
      throw progress ? new RolloutFailed(progress) : new Stopped(error.how, howToGoOn(this.info));
    }
  }

  /** Where each wave and target stands, and what each waits for. While the Rollout runs, it takes a worker to answer. */
  progress(): Promise<RolloutProgress> {
    return this.client.withDeadline(Date.now() + WORKER_WAIT_MS, async () =>
      this.placed(await this.progressIn(await this.catchUp())),
    );
  }

  /** The same as {@link progress}. */
  progressWithWaits(): Promise<RolloutProgress> {
    return this.progress();
  }

  /** A wave may be approved before it asks. Without a name, approves the one that is waiting. */
  async approve(wave?: string, request: Omit<WaveApprovalRequest, 'wave'> = {}): Promise<string> {
    return this.command('approve', await this.signed({ ...request, wave }));
  }

  async pause(request: Remark = {}): Promise<string> {
    return this.command('pause', await this.signed(request));
  }

  async resume(request: Remark = {}): Promise<string> {
    return this.command('resume', await this.signed(request));
  }

  async skip(target: string, request: Remark = {}): Promise<string> {
    return this.command('skip', await this.signed({ ...request, target }));
  }

  /** Leaves what is done, unless told to roll back. */
  async cancel({ rollback = false, ...request }: UndoRequest & { rollback?: boolean } = {}): Promise<string> {
    const signed = await this.signed(request);
    if (rollback) return this.command('undo', signed);
    await this.whileOpen(() => this.requestCancellation(signed.by));
    return 'Cancelled. What is done stays.';
  }

  /** If it does not take the undo, it has ended when this returns, and it takes another Rollout to undo it. */
  async takesUndo(request: UndoRequest): Promise<boolean> {
    const signed = await this.signed(request);
    try {
      if (await this.whileOpen(() => this.send<string>('undo', signed))) return true;
      // A signal has no reply, but a query is answered after it, if there is a worker.
      const progress = await this.progress().catch(() => undefined);
      if (progress ? progress.steering?.some(({ command }) => command === 'undo') : !(await this.isOver())) return true;
    } catch (error) {
      if (!(await this.isOver())) throw error;
    }
    await this.result().catch(() => undefined);
    return false;
  }

  async isOpen(): Promise<boolean> {
    return (await this.catchUp()).status.name === 'RUNNING';
  }

  private async isOver(): Promise<boolean> {
    return isOver(await this.catchUp());
  }

  private async signed<Request extends Remark>(request: Request): Promise<Request> {
    return { ...request, by: request.by ?? (await this.user()) };
  }

  private async catchUp(): Promise<WorkflowExecutionDescription> {
    const run = await lastRunAfter(this.client, this.run);
    this.run = { workflowId: run.workflowId, runId: run.runId };
    return run;
  }

  private async progressIn(run: WorkflowExecutionDescription): Promise<RolloutProgress> {
    const status = run.status.name;
    if (status === 'RUNNING') return this.query(run, true, memoIn(run).unchangedSince || undefined);
    const ended = await this.outcome<RolloutProgress>(rolloutFailureIn).catch((error: unknown) =>
      error instanceof RolloutFailed ? error.progress : undefined,
    );
    if (ended) return ended;
    const last = memoIn(run).format
      ? await this.query<RolloutProgress>(run)
      : progressOf(await stateOfOldRun(this.client, run));
    return asStopped(last, status === 'CANCELLED' ? 'cancelled' : status === 'FAILED' ? 'refused' : 'terminated');
  }

  private async command(name: RolloutCommand, argument?: unknown): Promise<string> {
    const reply = await this.whileOpen(() => this.send<string>(name, argument));
    return reply ?? 'No worker answered, so this is unchecked. Temporal keeps it until one does.';
  }

  /** Never a later Rollout of the same name. */
  private async whileOpen<T>(task: () => Promise<T>): Promise<T> {
    const { name, namespace } = this.info;
    for (;;) {
      if (!(await this.isOpen()))
        throw new NotFound(`Rollout ${name} is not running${namespace ? ` in namespace ${namespace}` : ''}.`);
      try {
        return await task();
      } catch (error) {
        // It may have just continued as new.
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
    }
  }
}

/** A workflow that is terminated runs no more code, so its last word is that it goes on. */
function asStopped(progress: RolloutProgress, phase: RolloutProgress['phase']): RolloutProgress {
  const stop = ({ state, undo, ...target }: TargetProgress): TargetProgress => ({
    ...target,
    state: state === 'deploying' ? 'cancelled' : state === 'held' ? 'pending' : state,
    undo: undo?.state === 'running' ? { state: 'failed', reason: `the Rollout was ${phase}` } : undo,
  });
  const waves = progress.waves.map((wave): WaveProgress => {
    const { state } = wave;
    return {
      ...wave,
      state: state === 'approval' ? 'pending' : state === 'deploying' || state === 'baking' ? 'stopped' : state,
    };
  });
  return { ...progress, phase, waves, targets: progress.targets.map(stop) };
}

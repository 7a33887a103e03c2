import {
  CancelledFailure,
  TerminatedFailure,
  WorkflowFailedError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowHandle,
} from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { NotFound, Stopped } from '../../client/errors.js';
import { resultOf, RunHandle, send, type Origin, type RunInfo } from '../../client/handle.js';
import { runErrorIn } from '../../protocol/failures.js';
import { asGiven, located } from '../../protocol/problems.js';
import type { Progress } from '../../protocol/progress.js';
import { PROGRESS_QUERY } from '../../protocol/workflows.js';
import {
  RolloutFailed,
  rolloutFailureIn,
  type RolloutCommand,
  type RolloutProgress,
  type TargetProgress,
} from '../protocol.js';

export type RolloutInfo = Omit<RunInfo, 'release'> & { name: string };

const WORKER_WAIT_MS = 10_000;

const CLOSE_EVENT = 2;

/** A Rollout that has been started. Dropping the handle leaves it running. Each command gives its reply. */
export class RolloutHandle {
  private runId: string;
  private answered?: { key: string; progress: RolloutProgress };
  private waits?: TargetWaits;

  constructor(
    private readonly client: Client,
    readonly info: RolloutInfo,
    private readonly user: () => Promise<string | undefined>,
    private readonly origin: Origin = { locate: asGiven, warnings: [] },
  ) {
    this.runId = info.runId;
  }

  /** Throws `InvalidInput`, `RolloutFailed` or `Stopped`. It outlasts a restart of Temporal. */
  async result(): Promise<RolloutProgress> {
    return this.placed((await resultOf(this.run, (error) => this.typed(error))) as RolloutProgress);
  }

  /** Where each wave and target stands. It takes a worker to answer. */
  progress(): Promise<RolloutProgress> {
    return this.client.withDeadline(Date.now() + WORKER_WAIT_MS, async () => {
      // Temporal Cloud bills each query, and the answer changes only with the history.
      const key = await this.catchUp();
      if (this.answered?.key !== key)
        this.answered = { key, progress: await this.run.query<RolloutProgress>(PROGRESS_QUERY) };
      return this.placed(this.answered.progress);
    });
  }

  /** The progress, with what the targets that are deploying wait for. It takes their workers to answer too. */
  async progressWithWaits(): Promise<RolloutProgress> {
    return (this.waits ??= new TargetWaits(this.client)).addTo(await this.progress());
  }

  /** A wave may be approved before it asks. Without a name, approves the one that is waiting. */
  async approve(wave?: string, { by, comment }: { by?: string; comment?: string } = {}): Promise<string> {
    return this.send('approve', { wave, comment, by: by ?? (await this.user()) });
  }

  pause(): Promise<string> {
    return this.send('pause');
  }

  resume(): Promise<string> {
    return this.send('resume');
  }

  skip(target: string): Promise<string> {
    return this.send('skip', target);
  }

  /** Leaves what is done, unless told to roll back. */
  async cancel({ rollback = false } = {}): Promise<string> {
    if (rollback) return this.send('undo');
    if ((await this.chain.describe()).status.name !== 'RUNNING') throw this.ended();
    await this.chain.cancel();
    return 'Cancelled. What is done stays.';
  }

  private get run(): WorkflowHandle {
    return this.client.workflow.getHandle(this.info.workflowId, this.runId);
  }

  /** Whichever run is the latest. */
  private get chain(): WorkflowHandle {
    return this.client.workflow.getHandle(this.info.workflowId);
  }

  /** Moves on to the run that this one has continued as, and says how far that has come. */
  private async catchUp(): Promise<string> {
    for (;;) {
      const { status, historyLength } = await this.run.describe();
      if (status.name !== 'CONTINUED_AS_NEW') return `${this.runId} ${historyLength}`;
      const { history } = await this.client.workflowService.getWorkflowExecutionHistory({
        namespace: this.client.options.namespace,
        execution: { workflowId: this.info.workflowId, runId: this.runId },
        historyEventFilterType: CLOSE_EVENT,
      });
      this.runId = history?.events?.[0]?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? '';
    }
  }

  private async send(command: RolloutCommand, argument?: unknown): Promise<string> {
    const reply = await send<string>(this.client, this.chain, command, argument).catch((error: unknown) => {
      throw error instanceof WorkflowNotFoundError ? this.ended() : error;
    });
    return reply ?? 'No worker answered, so this is unchecked. Temporal keeps it until one does.';
  }

  private ended(): NotFound {
    return new NotFound(`Rollout ${this.info.name} is not running.`);
  }

  private placed(progress: RolloutProgress): RolloutProgress {
    return { ...progress, warnings: [...this.origin.warnings, ...progress.warnings.map(this.origin.locate)] };
  }

  private async typed(error: WorkflowFailedError): Promise<unknown> {
    const known = rolloutFailureIn(error) ?? runErrorIn(error);
    if (known) return located(known, this.origin.locate);
    if (error.cause instanceof TerminatedFailure) return new Stopped('terminated');
    if (!(error.cause instanceof CancelledFailure)) return error.cause ?? error;
    // Temporal keeps no result of a cancelled workflow.
    return this.progress().then(
      (progress) => new RolloutFailed(progress),
      () => new Stopped('cancelled'),
    );
  }
}

/** Each answer may cost a query, so a table that is redrawn often asks few targets, and seldom. */
const MOST_ASKED = 10;
const ASK_EVERY_MS = 3000;

/** Asks the deploys of a Rollout's targets what they wait for, which its own workflow does not know. */
export class TargetWaits {
  private readonly answers = new LRUCache<string, Promise<Progress | undefined>>({ max: 100, ttl: ASK_EVERY_MS });

  constructor(private readonly client: Client) {}

  async addTo(progress: RolloutProgress): Promise<RolloutProgress> {
    const asked = progress.targets.filter(({ workflowId, reason }) => workflowId && !reason).slice(0, MOST_ASKED);
    const explain = async (target: TargetProgress): Promise<TargetProgress> =>
      asked.includes(target) ? { ...target, reason: await this.reasonOf(progress.name, target) } : target;
    return { ...progress, targets: await Promise.all(progress.targets.map(explain)) };
  }

  private async reasonOf(name: string, { namespace, workflowId = '' }: TargetProgress): Promise<string | undefined> {
    if (!this.answers.has(workflowId)) {
      const run = new RunHandle(this.client, { release: { name, namespace }, workflowId, runId: '', isAttached: true });
      this.answers.set(
        workflowId,
        run.progress().catch(() => undefined),
      );
    }
    const { steps = [], reason } = (await this.answers.get(workflowId)) ?? {};
    const asking = steps.find(({ state }) => state === 'approval');
    if (asking)
      return `a step waits for approval; for its cluster, run: falsework approve ${name} ${asking.name} -n ${namespace}`;
    const waiting = steps.find((step) => step.state === 'running' && step.reason);
    return waiting ? `${waiting.name}: ${waiting.reason}` : reason;
  }
}

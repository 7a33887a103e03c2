import type { WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { NotFound, unlessNotFound } from '../../client/errors.js';
import type { Runs } from '../../client/runs.js';
import { describeIfKnown, type RunIds } from '../../client/temporal.js';
import type { Origin } from '../../client/workflow-run.js';
import { asJson, mapConcurrently } from '../../collections.js';
import { shortDigest } from '../../plan/names.js';
import { Busy } from '../../protocol/failures.js';
import { messageOf, unlessRefused } from '../../protocol/problems.js';
import type { RolloutRequest, UndoInput } from '../contract.js';
import {
  nameInId,
  queuedIdPrefix,
  rolloutId,
  type RolloutMemo,
  type RolloutRef,
  type RolloutStanding,
} from '../protocol.js';
import { commandFor } from '../text.js';
import { isOver, isWaiting, memoIn, queuedRollouts, requestOfRun, startOf } from './chain.js';
import { RolloutHandle, type RolloutInfo } from './handle.js';
import type { PreparedRollout } from './index.js';

/** One Rollout of the past, the one that is running, or one that waits for its turn. */
export interface RolloutRecord
  extends
    Omit<RolloutInfo, 'isAttached'>,
    Pick<RolloutMemo, 'cause' | 'by' | 'commit' | 'note' | 'params' | 'changes' | 'approvals'> {
  outcome: string;
  startedAt: string;
  endedAt?: string;
}

export interface OpenRollout
  extends Omit<RolloutInfo, 'isAttached'>, RolloutStanding, Pick<RolloutMemo, 'by' | 'commit' | 'namespaces'> {
  startedAt: string;
}

type Execution = Omit<WorkflowExecutionInfo, 'raw'>;

const DIGEST_LENGTH = 32;
const WHILE_UNDO_IS_BLOCKED = 'try again when it has ended, or roll back each release';

/** Starts and finds Rollouts on Temporal. */
export class RolloutRuns {
  constructor(
    private readonly runs: Runs,
    private readonly user: () => Promise<string | undefined>,
  ) {}

  /** The same request attaches, unless another has come since: the newest is to win. */
  async start(
    input: PreparedRollout['input'],
    { by, origin }: { by?: string; origin: Origin },
  ): Promise<RolloutHandle> {
    const { name, namespace } = input.resource.metadata;
    const { commit, note, ifBusy = 'fail', ...options } = input.options ?? {};
    const digest = shortDigest(JSON.stringify([this.runs.taskQueue, input.resource, options]), DIGEST_LENGTH);
    const memo = asJson({ digest, by, commit, note } satisfies RolloutMemo);
    const start = (workflowId: string): ReturnType<Runs['startOnce']> =>
      this.runs.startOnce('rollout', { workflowId, args: [input], memo, staticSummary: `rollout ${name}` });

    const queue = await queuedRollouts(this.runs.client, name);
    // Between two turns the name's own ID is free, and taking it would overtake those that wait.
    const next = queue.find(isWaiting);
    let newest = ifBusy === 'fail' ? next && ((await this.holderOf(name)) ?? next) : queue.at(-1);
    if (!newest) {
      const { run, existing } = await start(rolloutId(name));
      if (!existing) return this.handle({ name, namespace }, run, false, origin);
      newest = existing;
    }
    if (memoIn(newest).digest === digest && (ifBusy !== 'supersede' || newest.workflowId === rolloutId(name)))
      return this.handle({ name, namespace }, newest, true, origin);
    if (ifBusy === 'fail')
      throw await this.busy({ name, namespace }, newest, 'pass --if-busy wait or supersede (in code, ifBusy)');
    const { run, existing } = await start(queuedIdPrefix(name) + shortDigest(JSON.stringify([digest, newest.runId])));
    return this.handle({ name, namespace }, run, existing !== undefined, origin);
  }

  /** Undoes the last Rollout that changed anything. */
  async startUndo(name: string, options: UndoInput['options'], namespace?: string): Promise<RolloutHandle> {
    const last = await this.lastToChange(name, namespace);
    const input: UndoInput = { undo: { name, runId: last.runId }, options };
    const { run, existing } = await this.runs.startOnce('rollout', {
      workflowId: rolloutId(name),
      args: [input],
      staticSummary: `undo rollout ${name}`,
    });
    if (existing) throw await this.busy({ name, namespace }, existing, WHILE_UNDO_IS_BLOCKED);
    return this.handle({ name, namespace }, run, false);
  }

  /** Throws what an undo would, so that the queue is not cancelled in vain. */
  async requireUndoable(name: string, namespace?: string): Promise<void> {
    const holder = await this.holderOf(name);
    if (holder && (await this.isIn(namespace, holder))) return;
    try {
      await this.lastToChange(name, namespace);
      if (holder) throw await this.busy({ name, namespace }, holder, WHILE_UNDO_IS_BLOCKED);
    } catch (error) {
      const message = `${messageOf(error)} The queue is as it was. To cancel it: ${commandFor('cancel', { name, namespace })}`;
      throw Object.assign(error as Error, { message });
    }
  }

  /** The one that runs, or else the next in the queue, or else the last. */
  async current(name: string, namespace?: string): Promise<RolloutHandle> {
    const holder = await this.holderOf(name);
    if (holder && (await this.isIn(namespace, holder))) return this.handle({ name, namespace }, holder, true);
    const [next] = await this.queued(name, namespace);
    // One may have left the queue for its turn meanwhile, so the name is looked up again.
    return next ?? this.latest(name, namespace);
  }

  /** The last that has had its turn, running or ended. */
  async latest(name: string, namespace?: string): Promise<RolloutHandle> {
    const last = await this.lastOf(name);
    const own = (await this.isIn(namespace, last)) ? last : (await this.turns(name, namespace)).at(-1);
    if (!own) throw this.elsewhere(name, namespace);
    return this.handle({ name, namespace }, own, true);
  }

  /** Those that have yet to get their turn, oldest first. */
  async queued(name: string, namespace?: string): Promise<RolloutHandle[]> {
    const waiting = (await queuedRollouts(this.runs.client, name)).filter(isWaiting);
    return (await this.inNamespace(waiting, namespace)).map((run) => this.handle({ name, namespace }, run, true));
  }

  /** One that got its turn meanwhile has ended when this returns, lest it pass for the one that runs. */
  async cancelQueue(name: string, queued: RolloutHandle[]): Promise<void> {
    // The last first, so that none gets a turn.
    for (const run of queued.toReversed()) await run.cancel().catch(unlessNotFound);
    const { parentExecution } = (await this.holderOf(name)) ?? {};
    const late = queued.find(({ info }) => info.runId === parentExecution?.runId);
    await late?.result().catch(() => undefined);
  }

  /** Those whose names begin so, oldest first. It takes one listing, which may lag by a moment, and no query. */
  async open(namePrefix = ''): Promise<OpenRollout[]> {
    const query = `ExecutionStatus = "Running" AND WorkflowType = "rollout" AND WorkflowId STARTS_WITH ${JSON.stringify(rolloutId(namePrefix))}`;
    const open: OpenRollout[] = [];
    for await (const run of this.runs.client.workflow.list({ query })) {
      const { standing = { state: 'validating' }, runsAs, by, commit, namespaces } = memoIn(run);
      const startedAt = new Date(startOf(run)).toISOString();
      if (!runsAs)
        open.push({
          name: nameInId(run.workflowId),
          ...this.runs.infoOf(run),
          ...standing,
          by,
          commit,
          namespaces,
          startedAt,
        });
    }
    return open.sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  }

  /** What the Rollouts of a name that run or are queued are to deploy, oldest first. */
  async requests(name: string): Promise<RolloutRequest[]> {
    const { client } = this.runs;
    const [queued, holder] = [
      await queuedRollouts(client, name),
      await describeIfKnown(client, { workflowId: rolloutId(name) }),
    ];
    const deploying = [...(holder?.status.name === 'RUNNING' ? [holder] : []), ...queued].filter(
      (run) => memoIn(run).standing?.state !== 'rolling-back',
    );
    return (
      await mapConcurrently(deploying, async (run) => (await requestOfRun(client, run).catch(unlessRefused)) ?? [])
    ).flat();
  }

  /** Whether someone stopped the last one that had its turn. */
  async wasCancelled(name: string): Promise<boolean> {
    const last = await describeIfKnown(this.runs.client, { workflowId: rolloutId(name) });
    return last?.status.name === 'CANCELLED' || last?.status.name === 'TERMINATED';
  }

  async history(name: string, namespace?: string): Promise<RolloutRecord[]> {
    const runs = await this.inNamespace(await this.executions(name), namespace);
    if (runs.length === 0) throw this.elsewhere(name, namespace);
    return runs.map((run) => this.recordOf(name, run));
  }

  private async lastToChange(name: string, namespace: string | undefined): Promise<Execution> {
    const last = (await this.turns(name, namespace)).findLast((run) => !memoIn(run).changedNothing);
    if (last) return last;
    const where = namespace === undefined ? '' : ` in namespace ${namespace}`;
    throw new NotFound(`No Rollout ${name} that Temporal still knows has changed anything${where}.`);
  }

  /** The Rollouts that have had their turn, oldest first. */
  private async turns(name: string, namespace: string | undefined): Promise<Execution[]> {
    const all = (await this.executions(name)).filter((run) => run.workflowId === rolloutId(name));
    return this.inNamespace(all, namespace);
  }

  /** The last run of each Rollout of a name, oldest first. */
  private async executions(name: string): Promise<Execution[]> {
    const { client } = this.runs;
    // The listing lags behind, so the latest is asked itself.
    const latest = await this.lastOf(name);
    const all: Execution[] = [latest];
    const ids = `WorkflowId = ${JSON.stringify(rolloutId(name))} OR WorkflowId STARTS_WITH ${JSON.stringify(queuedIdPrefix(name))}`;
    for await (const run of client.workflow.list({ query: `(${ids}) AND ExecutionStatus != "ContinuedAsNew"` })) {
      const isSettled = run.status.name !== 'RUNNING' && run.status.name !== 'TERMINATED';
      const known = isSettled ? run : await describeIfKnown(client, run);
      const wasReset =
        known &&
        'workflowExtendedInfo' in known.raw &&
        (known as WorkflowExecutionDescription).raw.workflowExtendedInfo?.resetRunId;
      if (
        known &&
        run.runId !== latest.runId &&
        !wasReset &&
        !memoIn(known).runsAs &&
        known.status.name !== 'CONTINUED_AS_NEW'
      )
        all.push(known);
    }
    return all.sort((a, b) => startOf(a) - startOf(b));
  }

  private async lastOf(name: string): Promise<WorkflowExecutionDescription> {
    const run = await describeIfKnown(this.runs.client, { workflowId: rolloutId(name) });
    if (!run) throw new NotFound(`Temporal at ${this.runs.address} knows no Rollout ${name}.`);
    return run;
  }

  private async holderOf(name: string): Promise<WorkflowExecutionDescription | undefined> {
    const run = await describeIfKnown(this.runs.client, { workflowId: rolloutId(name) });
    return run && !isOver(run) ? run : undefined;
  }

  /** A name is one Rollout for all of a Temporal namespace, so it may be another team's. */
  private async isIn(namespace: string | undefined, run: RunIds): Promise<boolean> {
    if (namespace === undefined) return true;
    const request = await requestOfRun(this.runs.client, run).catch(unlessRefused);
    return (
      request?.namespace === namespace ||
      Boolean(request?.targets.some(({ release }) => release.namespace === namespace))
    );
  }

  private async inNamespace<Run extends RunIds>(runs: Run[], namespace: string | undefined): Promise<Run[]> {
    const verdicts = await mapConcurrently(runs, (run) => this.isIn(namespace, run));
    return runs.filter((_, index) => verdicts[index]);
  }

  private elsewhere(name: string, namespace?: string): NotFound {
    return new NotFound(
      `Rollout ${name} has had no target in namespace ${namespace}. "falsework status rollout/${name}" shows its targets.`,
    );
  }

  private async busy(
    { name, namespace }: RolloutRef,
    holder: WorkflowExecutionDescription,
    advice: string,
  ): Promise<Busy> {
    const whose = (await this.isIn(namespace, holder)) ? '' : `, not one of namespace ${namespace},`;
    const message = `Another Rollout ${name}${whose} is running or queued. See "falsework status rollout/${name}", and ${advice}.`;
    return Object.assign(new Busy({ ...this.runs.locate(holder), startedAt: startOf(holder) }), { message });
  }

  private recordOf(name: string, run: Execution): RolloutRecord {
    const { outcome, cause, by, commit, note, params, changes, approvals } = memoIn(run);
    const isQueued = run.workflowId !== rolloutId(name) && run.status.name === 'RUNNING';
    return {
      name,
      ...this.runs.infoOf(run),
      outcome: outcome ?? (isQueued ? 'queued' : run.status.name.toLowerCase().replace('_', ' ')),
      cause,
      startedAt: new Date(startOf(run)).toISOString(),
      endedAt: run.closeTime?.toISOString(),
      by,
      commit,
      note,
      params,
      changes,
      approvals,
    };
  }

  private handle(ref: RolloutRef, run: RunIds, isAttached: boolean, origin?: Origin): RolloutHandle {
    return new RolloutHandle(this.runs.client, { ...ref, ...this.runs.infoOf(run), isAttached }, this.user, origin);
  }
}

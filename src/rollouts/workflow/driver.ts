import {
  condition,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  sleep,
  startChild,
  upsertMemo,
  workflowInfo,
  type ChildWorkflowHandle,
  type Workflow,
} from '@temporalio/workflow';
import { asJson, groupBy } from '../../collections.js';
import { releaseLabel, WORKFLOW_TASK_TIMEOUT_MS, type ReleaseRef } from '../../protocol/workflows.js';
import { detailsUpdater } from '../../workflows/details.js';
import { WaitMarker } from '../../workflows/search-attributes.js';
import { runEndOf, runEndWith } from '../contract.js';
import { memoOf, personalWaitOf, progressOf } from '../rules/progress.js';
import { react, type RolloutEvent } from '../rules/react.js';
import type { RolloutState } from '../rules/state.js';
import type { Effect } from '../rules/turn.js';
import { ask, inBatches } from './clusters.js';
import { detailsOf, notify } from './reports.js';

type EffectOf<Kind> = Effect & { kind: Kind };

/** Temporal refuses a workflow task whose commands have more than 4 MB. */
const BYTES_PER_TASK = 1.5 * 2 ** 20;

/** Gives the rules their events, and does what they ask for. It decides nothing, and waits for no single effect. */
export class Driver {
  ignoredSignal?: string;
  readonly describe = detailsUpdater(() => detailsOf(progressOf(this.state), this.ignoredSignal));
  private readonly outbox: Effect[] = [];
  private hasNews = false;
  private wakeAt?: number;
  private readonly timers = new Set<number>();
  /** By workflow ID. A run can be cancelled only once it has started. */
  private readonly starts = new Map<string, Promise<unknown>>();
  /** What Temporal has yet to take, and would be lost if the workflow ended or continued as new. */
  private unsent = 0;
  private spent = { task: 0, bytes: 0 };
  private memo = '';
  private resting: { progress?: string; since?: number } = {};
  private readonly waits: WaitMarker;

  constructor(public state: RolloutState) {
    this.waits = new WaitMarker(state.surroundings);
    this.dispatch({ kind: 'resumed' });
  }

  /** Throws `InvalidInput` for a command that is refused. */
  dispatch(event: RolloutEvent): string | undefined {
    const { state, effects, wakeAt, reply } = react(this.state, event, Date.now());
    [this.state, this.wakeAt, this.hasNews] = [state, wakeAt, true];
    this.outbox.push(...effects);
    return reply;
  }

  async runUntil(isDone: () => boolean): Promise<void> {
    for (;;) {
      await condition(() => this.hasNews || (this.unsent === 0 && isDone()));
      if (!this.hasNews) return;
      this.hasNews = false;
      this.publish();
      await this.perform(this.outbox.splice(0));
      this.setTimer();
    }
  }

  /** Tells Temporal's list and the run's page how the Rollout stands. */
  publish(): void {
    const wait = personalWaitOf(this.state);
    const progress = wait && JSON.stringify(progressOf(this.state));
    if (progress !== this.resting.progress)
      this.resting = { progress, since: wait && Math.max(Date.now(), (this.resting.since ?? 0) + 1) };
    const memo = asJson({ ...memoOf(this.state), unchangedSince: this.resting.since ?? 0 });
    if (JSON.stringify(memo) !== this.memo) upsertMemo(memo);
    this.memo = JSON.stringify(memo);
    this.waits.set(wait);
    this.describe();
  }

  private async perform(effects: Effect[]): Promise<void> {
    for (const effect of effects) {
      if (effect.kind === 'start') await this.withinLimit(effect.payload, () => this.start(effect));
      if (effect.kind === 'cancel') this.send(this.cancel(effect));
      if (effect.kind === 'notify') this.send(notify(effect.about, progressOf(this.state)));
    }
    const questions = effects.filter((effect) => effect.kind === 'ask');
    for (const [question, alike] of groupBy(questions, (effect) => effect.question)) {
      for (const batch of inBatches(alike)) {
        const queries = batch.map(({ query }) => query);
        const needsSource = question === 'surveyTargets' && queries.some((query) => !('input' in query && query.input));
        const input = { targets: queries, source: needsSource ? this.state.source : undefined };
        const take = (answers: object[]): unknown =>
          this.dispatch({
            kind: 'answers',
            answers: batch.map(({ target, id }, at) => ({ target, id, answer: answers[at] ?? {} })),
          });
        const options = { taskQueue: batch[0].taskQueue, names: batch.map(({ target }) => target) };
        await this.withinLimit(input, () => void ask(question, input, options).then(take));
      }
    }
  }

  /** The child outlives this workflow run, which can so continue as new whatever its targets do. */
  private start({ target, id, taskQueue, workflowId, verb, payload }: EffectOf<'start'>): void {
    const { release } = this.state.targets.find(({ name }) => name === target) as { release: ReleaseRef };
    const follow = (child: ChildWorkflowHandle<Workflow>): void => {
      this.dispatch({ kind: 'started', target, id });
      void child
        .result()
        .then(runEndWith, runEndOf)
        .then((end) => this.dispatch({ kind: 'ended', target, id, end }));
    };
    const starting = startChild(verb, {
      args: [payload],
      workflowId,
      taskQueue,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      staticSummary: `${verb} ${releaseLabel(release)} (${target})`,
    }).then(follow, (error: unknown) =>
      this.dispatch(
        isAlreadyStarted(error)
          ? { kind: 'started', target, id, wasFound: true }
          : { kind: 'ended', target, id, end: runEndOf(error) },
      ),
    );
    this.starts.set(workflowId, starting);
    this.send(starting);
  }

  private async cancel({ workflowId }: EffectOf<'cancel'>): Promise<void> {
    await this.starts.get(workflowId);
    // It may have just ended.
    await getExternalWorkflowHandle(workflowId)
      .cancel()
      .catch(() => undefined);
  }

  private send(sending: Promise<unknown>): void {
    this.unsent++;
    void sending.finally(() => this.unsent--);
  }

  private async withinLimit(payload: object, command: () => void): Promise<void> {
    const bytes = JSON.stringify(payload).length;
    const spent = (): number => (this.spent.task === workflowInfo().historyLength ? this.spent.bytes : 0);
    if (spent() > 0 && spent() + bytes > BYTES_PER_TASK) await sleep(1);
    this.spent = { task: workflowInfo().historyLength, bytes: spent() + bytes };
    command();
  }

  /** A timer that is no longer needed is left to fire, which costs less than cancelling it. */
  private setTimer(): void {
    const at = this.wakeAt;
    if (at === undefined || [...this.timers].some((other) => other <= at)) return;
    this.timers.add(at);
    void sleep(Math.max(1, Math.ceil(at - Date.now()))).then(() => {
      this.timers.delete(at);
      this.dispatch({ kind: 'tick' });
    });
  }
}

export function isAlreadyStarted(error: unknown): boolean {
  return (error as Error).name === 'WorkflowExecutionAlreadyStartedError';
}

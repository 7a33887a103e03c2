import {
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  log,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { messageOf } from '../../protocol/problems.js';
import { ROLLOUT_COMMANDS, type RolloutCommand, type RolloutProgress } from '../protocol.js';
import { PROGRESS_QUERY } from '../../protocol/workflows.js';
import { detailsUpdater } from '../../workflows/details.js';
import { asFailure } from '../../workflows/activities.js';
import { COMMANDS, USAGE } from './commands.js';
import { detailsOf, progressOf } from './progress.js';
import { failureIn, isToStop } from './rules.js';
import type { RolloutState, Target } from './state.js';

/** Far below Temporal's limit of 51,200, and few enough for a new worker to replay in a few seconds. */
const MOST_EVENTS = 4000;

/** One run of a Rollout's workflow: its state, its handlers, and the work that is under way. */
export class RolloutRun {
  private readonly working = new Map<Target, CancellationScope>();
  private readonly describe = detailsUpdater(() => detailsOf(progressOf(this.state)));

  constructor(readonly state: RolloutState) {
    setHandler(defineQuery<RolloutProgress>(PROGRESS_QUERY), () => progressOf(state), {
      description: "Each wave's and target's state",
    });
    for (const command of ROLLOUT_COMMANDS) this.handle(command);
    this.changed();
  }

  /** A Rollout that was cancelled and continued as new would end as if it had not been. */
  get isToContinueAsNew(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    const isEnding = this.state.ending?.undoes === false;
    return !isEnding && (continueAsNewSuggested || historyLength > MOST_EVENTS);
  }

  /** Temporal's own cancellation leaves what is done, and so stops an undo too. */
  cancel(): void {
    this.state.ending = { ...this.state.ending, outcome: 'cancelled', undoes: false };
    this.changed();
  }

  /** Changes a target, and draws the consequences. */
  update(target: Target, change: Partial<Target>): void {
    // A target that was skipped stays so, however its deploy then ends.
    Object.assign(target, change, target.state === 'skipped' && { state: 'skipped', reason: undefined });
    this.changed();
  }

  changed(): void {
    this.state.ending ??= failureIn(this.state);
    for (const [target, scope] of this.working) if (isToStop(this.state, target)) scope.cancel();
    this.describe();
  }

  /** Runs the work on a target in a scope that a skip, a failure or a cancellation cancels. */
  async workOn<T>(target: Target, work: () => Promise<T>): Promise<T> {
    const scope = new CancellationScope();
    this.working.set(target, scope);
    try {
      return await scope.run(work);
    } finally {
      this.working.delete(target);
      // A child that was given up as unreachable is to stop when its worker returns.
      scope.cancel();
    }
  }

  private handle(command: RolloutCommand): void {
    const description = USAGE[command];
    const perform = (given: unknown): string => {
      const reply = COMMANDS[command](this.state, given)(Date.now());
      this.changed();
      return reply;
    };
    const validator = (given: unknown): void => {
      try {
        COMMANDS[command](this.state, given);
      } catch (error) {
        throw asFailure(error);
      }
    };
    const onSignal = (given: unknown): void => {
      try {
        perform(given);
      } catch (error) {
        log.warn(`Signal ${command} was ignored: ${messageOf(error)}`);
      }
    };
    setHandler(defineUpdate<string, [unknown]>(command), perform, { validator, description });
    setHandler(defineSignal<[unknown]>(command), onSignal, { description });
  }
}

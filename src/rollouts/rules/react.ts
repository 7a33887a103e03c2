import { isAncestor } from '../../protocol/lineage.js';
import {
  isUnreachable,
  type AnswerOf,
  type Coalescing,
  type Question,
  type RunEnd,
  type Unreachable,
} from '../contract.js';
import type { RolloutCommand } from '../protocol.js';
import { perform } from './commands.js';
import { close, onRecorded } from './ending.js';
import { onUnreachable } from './outages.js';
import { followRuns, onFollowed, onRunEnded, stopRuns } from './runs.js';
import type { RolloutState, Target } from './state.js';
import { onSurvey, validate } from './surveys.js';
import { Turn, type Effect } from './turn.js';
import { onUndoPlanned, undo } from './undo.js';
import { onLook } from './watching.js';
import { goOn } from './waves.js';

/** An `id` is that of the effect which the event comes of. */
export type RolloutEvent =
  | { kind: 'tick' }
  /** The state has come from another workflow run, and the answers that it waited for have not. */
  | { kind: 'resumed' }
  | { kind: 'command'; command: RolloutCommand; given: unknown }
  | { kind: 'cancelled' }
  | { kind: 'superseded'; by: string; coalesce?: Coalescing }
  | { kind: 'answers'; answers: { target: string; id: number; answer: AnswerOf<Question> | Unreachable }[] }
  | { kind: 'started'; target: string; id: number; wasFound?: true }
  | { kind: 'ended'; target: string; id: number; end: RunEnd };

export interface Reaction {
  state: RolloutState;
  effects: Effect[];
  /** When to send a tick, at the latest. */
  wakeAt?: number;
  /** To a command. */
  reply?: string;
}

/**
 * All of a Rollout's rules. It reads no clock, waits for nothing, and leaves the given state as it is.
 * It throws `InvalidInput` to refuse a command.
 */
export function react(before: RolloutState, event: RolloutEvent, now: number): Reaction {
  const turn = new Turn(before, now);
  const reply = event.kind === 'command' ? perform(turn, event.command, event.given) : void take(turn, event);
  if (!before.isOver) advance(turn);
  const { state, effects, wakeAt } = turn;
  return { state, effects, reply, wakeAt: Number.isFinite(wakeAt) && !state.isOver ? wakeAt : undefined };
}

/** Does all that can be done now. No part of it waits for a target that another part does not need. */
function advance(turn: Turn): void {
  const { state } = turn;
  if (!state.ending && !state.isValidated) validate(turn);
  if (!state.ending && state.isValidated && !state.isQueued) goOn(turn);
  stopRuns(turn);
  if (state.ending?.undoes) undo(turn);
  followRuns(turn);
  close(turn);
}

const ON_ANSWER: {
  [Name in Question]: (
    turn: Turn,
    target: Target,
    answer: AnswerOf<Name>,
    asked: NonNullable<Target['asking']>,
  ) => void;
} = {
  surveyTargets: onSurvey,
  followTargets: onFollowed,
  watchTargets: onLook,
  planUndo: onUndoPlanned,
  updateRecords: onRecorded,
};

function take(turn: Turn, event: RolloutEvent): void {
  const { state } = turn;
  if (state.isOver) return;
  const target = 'target' in event ? state.targets.find(({ name }) => name === event.target) : undefined;
  switch (event.kind) {
    case 'resumed':
      for (const each of state.targets)
        Object.assign(each, { asking: undefined, run: each.run && { ...each.run, isInherited: true } });
      return;
    case 'cancelled':
      // Temporal's own cancellation leaves what is done, and so stops an undo too.
      if (state.ending?.outcome !== 'refused') state.ending = { cause: state.ending?.cause, outcome: 'cancelled' };
      return;
    case 'superseded':
      if (event.coalesce && !makesWayFor(state, event.coalesce)) return;
      // An undo goes on, or the newer Rollout could later roll back to the bad version.
      state.ending ??= { outcome: 'superseded', cause: `a newer one takes its place, as workflow ${event.by}` };
      return;
    case 'answers':
      return takeAnswers(turn, event.answers);
    case 'started':
      if (target?.run?.id === event.id)
        target.run = { ...target.run, hasStarted: true, ...(event.wasFound && { wasFound: true, isInherited: true }) };
      return;
    case 'ended':
      if (target?.run?.id === event.id) onRunEnded(turn, target, event.end);
  }
}

function makesWayFor({ targets, coalesce }: RolloutState, newer: Coalescing): boolean {
  return !targets.some(({ mayHaveChanged }) => mayHaveChanged) && !isAncestor(newer.lineage, coalesce?.lineage);
}

function takeAnswers(turn: Turn, answers: (RolloutEvent & { kind: 'answers' })['answers']): void {
  const byName = new Map(turn.state.targets.map((target) => [target.name, target]));
  for (const { target: name, id, answer } of answers) {
    const target = byName.get(name);
    const asked = target?.asking;
    if (!target || asked?.id !== id) continue;
    target.asking = undefined;
    if (isUnreachable(answer)) {
      onUnreachable(turn, target, asked, answer.unreachable);
    } else {
      target.lost = undefined;
      ON_ANSWER[asked.question](turn, target, answer as never, asked);
    }
  }
}

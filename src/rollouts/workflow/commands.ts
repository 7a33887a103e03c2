import { isMapping } from '../../protocol/objects.js';
import { refuse } from '../../protocol/problems.js';
import { listSome, truncated } from '../../protocol/text.js';
import type { RolloutCommand } from '../protocol.js';
import { nextMove } from './rules.js';
import type { RolloutState } from './state.js';

/** Refuses what it cannot do. Otherwise it returns the change, which is not made yet, and gives the reply. */
type Command = (state: RolloutState, given: unknown) => (now: number) => string;

export const USAGE: Record<RolloutCommand, string> = {
  approve: 'Takes a wave\'s name as a JSON string, or {"wave", "by", "comment"}',
  pause: 'Starts no more targets. Finished ones are still watched',
  resume: 'Ends a pause',
  skip: "Takes a target's name as a JSON string",
  undo: 'Cancels the Rollout, and rolls back every target that it changed',
};

const APPROVAL_FIELDS = ['wave', 'step', 'by', 'comment'];
const LONGEST_FIELD = 1000;

export const COMMANDS: Record<RolloutCommand, Command> = {
  approve(state, given) {
    requireRunning(state);
    const { step, wave: name = step, by, comment } = approvalIn(given);
    const move = nextMove(state);
    const waiting = move?.kind === 'hold' ? move.wave : undefined;
    const gated = state.waves.filter(({ needsApproval }) => needsApproval);
    const wave = gated.find((each) => (name === undefined ? each === waiting : each.name === name));
    if (!wave) {
      const choices = gated.length > 0 ? `these ask: ${listSome(gated.map(nameOf), 10)}` : 'none asks';
      refuse(`no wave ${name === undefined ? 'is waiting' : `named ${quoted(name)} asks`} for approval; ${choices}`);
    }
    return (now) => {
      if (wave.approval) return `Wave ${wave.name} is approved already.`;
      wave.approval = { by, comment, at: new Date(now).toISOString() };
      if (wave !== waiting) return `Approved wave ${wave.name}, in advance.`;
      askForFreshLook(state);
      return `Approved wave ${wave.name}.`;
    };
  },

  pause(state) {
    requireRunning(state);
    return () => {
      state.isPaused = true;
      return 'Paused. Deploys that have begun will finish, and finished targets are still watched.';
    };
  },

  resume(state) {
    requireRunning(state);
    return () => {
      if (!state.isPaused) return 'It is not paused.';
      if (nextMove(state)?.kind === 'hold') askForFreshLook(state);
      state.isPaused = false;
      return 'Resumed.';
    };
  },

  skip(state, given) {
    requireRunning(state);
    const target = state.targets.find(({ name }) => name === given);
    if (!target) refuse(`no target is named ${quoted(given)}; there are ${listSome(state.targets.map(nameOf), 10)}`);
    return () => {
      Object.assign(target, { state: 'skipped', reason: undefined, doubt: undefined, tallies: undefined });
      return `Skipped ${target.name}.`;
    };
  },

  undo(state) {
    if (state.isOver) refuse('the Rollout has ended');
    return () => {
      state.ending = { outcome: 'cancelled', ...state.ending, undoes: true };
      return 'Rolling back every target that this Rollout changed.';
    };
  },
};

function askForFreshLook(state: RolloutState): void {
  state.needsFreshLook = true;
  state.lookedAt = undefined;
}

/** Strict, because a misspelt `wave` that was ignored would approve whichever is waiting. */
function approvalIn(given: unknown): Record<string, string | undefined> {
  if (given === undefined || given === null || given === '') return {};
  const fields = typeof given === 'string' ? { wave: given } : given;
  const isValid = ([field, value]: [string, unknown]): boolean =>
    APPROVAL_FIELDS.includes(field) && typeof value === 'string' && value.length <= LONGEST_FIELD;
  if (!isMapping(fields) || !Object.entries(fields).every(isValid)) refuse(`this is no approval. ${USAGE.approve}`);
  return fields as Record<string, string>;
}

function requireRunning({ ending, isOver }: RolloutState): void {
  if (ending ?? isOver) refuse('the Rollout is ending already');
}

function nameOf({ name }: { name: string }): string {
  return name;
}

function quoted(name: unknown): string {
  return truncated(JSON.stringify(name ?? ''), 100);
}

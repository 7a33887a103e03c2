import {
  quotedName,
  readCommand,
  REPORTED,
  stillWaiting,
  textField,
  type CommandForm,
} from '../../protocol/commands.js';
import { refuse } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { RolloutRequest } from '../contract.js';
import type { RolloutCommand, Steering, UndoRequest, WaveApprovalRequest } from '../protocol.js';
import { isWaiting, targetsOf, type RolloutState, type Target, type Wave } from './state.js';
import type { Turn } from './turn.js';
import { requireFreshLook } from './watching.js';
import { stageOf } from './waves.js';

export const FORMS: Record<RolloutCommand, CommandForm & { effect: string }> = {
  approve: {
    effect: 'Lets a wave begin',
    noun: 'an approval',
    usage: 'a wave\'s name as a JSON string, or {"wave", "revision", "overwrite", "by", "comment"}',
    shorthand: 'wave',
    fields: {
      wave: textField(253),
      step: textField(253),
      revision: textField(100),
      overwrite: ['true or false', (value) => typeof value === 'boolean'],
      ...REPORTED,
    },
  },
  pause: {
    effect: 'Starts no more targets. Finished ones are still watched',
    noun: 'a pause',
    usage: 'no input, or {"by", "comment"}',
    fields: REPORTED,
  },
  resume: { effect: 'Ends a pause', noun: 'a resume', usage: 'no input, or {"by", "comment"}', fields: REPORTED },
  skip: {
    effect: 'Goes on without a target',
    noun: 'a skip',
    usage: "a target's name as a JSON string",
    shorthand: 'target',
    fields: { target: textField(253), ...REPORTED },
  },
  undo: {
    effect: 'Cancels the Rollout, and rolls back every target that it changed',
    noun: 'an undo',
    usage: 'no input, or {"by", "comment", "skipGates", "deleteClaims", "adopt", "unfix"}',
    fields: {
      ...REPORTED,
      deleteClaims: ['true or false', (value) => typeof value === 'boolean'],
      adopt: ['true or false', (value) => typeof value === 'boolean'],
      unfix: ['a list of names', (value) => Array.isArray(value) && value.every(textField(253)[1])],
      skipGates: ['a reason', (value) => textField(1000)[1](value) && String(value).trim() !== ''],
    },
  },
};

/** Refuses what is wrong with a command wherever the Rollout stands. */
export function checkCommand(request: RolloutRequest, command: RolloutCommand, given: unknown): void {
  if (command === 'approve') approvalIn(request, given);
  else if (command === 'skip') targetIn(request, given);
  else readCommand(given, FORMS[command]);
}

/** Each refuses what it cannot do, or does it and gives the reply. */
const COMMANDS: Record<RolloutCommand, (turn: Turn, given: unknown) => string> = {
  approve({ state, now }, given) {
    const { wave: name, overwrite, by, comment } = approvalIn(state, given);
    requireRunning(state);
    const stage = state.isValidated && !state.isQueued ? stageOf(state) : undefined;
    const waiting = stage?.kind === 'approval' ? stage.wave : undefined;
    const wave = state.waves.find((each) =>
      name === undefined ? each === (overwrite ? stage?.wave : waiting) : each.name === name,
    );
    if (!wave) refuse(`no wave is waiting for approval; ${gatedAmong(state)}`);

    const isNew = !wave.approval;
    const inAdvance = !wave.hasBegun && wave !== stage?.wave;
    if (isNew || overwrite)
      wave.approval = { by, comment, at: new Date(now).toISOString(), ...(inAdvance && { inAdvance }) };
    if (isNew && !wave.hasBegun && !inAdvance) requireFreshLook(state);
    if (overwrite) for (const target of targetsOf(state, wave).filter(isWaiting)) allowOverwrite(target);

    const others = stillWaiting(waiting && waiting !== wave ? [waiting.name] : []);
    if (!isNew && !overwrite) return `Wave ${wave.name} is approved already.${heldIn(state, wave)}${others}`;
    const how = [inAdvance && 'in advance', overwrite && 'over what others have deployed there'].filter(Boolean);
    return `${[`Approved wave ${wave.name}`, ...how].join(', ')}.${heldIn(state, wave)}${others}`;
  },

  pause({ state }, given) {
    readCommand(given, FORMS.pause);
    requireRunning(state);
    state.isPaused = true;
    return 'Paused. Deploys that have begun will finish, and finished targets are still watched.';
  },

  resume({ state }, given) {
    readCommand(given, FORMS.resume);
    requireRunning(state);
    if (!state.isPaused) return 'It is not paused.';
    if (stageOf(state)?.kind === 'pause') requireFreshLook(state);
    state.isPaused = false;
    return 'Resumed.';
  },

  skip({ state }, given) {
    const target = targetIn(state, given);
    if (state.ending?.undoes && !state.isOver) {
      if (target.isUndone) return `The undo has done with ${target.name} already.`;
      const undo = target.mayHaveChanged ? { state: 'failed', reason: 'its undo was skipped' } : undefined;
      Object.assign(target, { isUndone: true, undo, asking: undefined });
      return `The undo goes on without ${target.name}.`;
    }
    if (!target.run || state.isOver) requireRunning(state);
    Object.assign(target, { state: 'skipped', reason: undefined, watch: undefined });
    return `Skipped ${target.name}.`;
  },

  undo({ state }, given) {
    const request = readCommand<UndoRequest>(given, FORMS.undo);
    const { outcome = 'succeeded', cause } = state.ending ?? {};
    if (state.isOver || outcome === 'refused') refuse('the Rollout has ended');
    state.ending = {
      ...state.ending,
      ...request,
      outcome: outcome === 'succeeded' ? 'cancelled' : outcome,
      cause,
      undoes: true,
    };
    return 'Rolling back every target that this Rollout changed.';
  },
};

const MOST_STEERING = 50;

/** Gives the reply. An approval is recorded with its wave. */
export function perform(turn: Turn, command: RolloutCommand, given: unknown): string {
  const reply = COMMANDS[command](turn, given);
  if (command === 'approve') return reply;
  const { state, now } = turn;
  const { target, by, comment } = readCommand<Steering>(given, FORMS[command]);
  state.steering = [...(state.steering ?? []), { command, target, by, comment, at: new Date(now).toISOString() }].slice(
    -MOST_STEERING,
  );
  return reply;
}

function approvalIn(request: RolloutRequest, given: unknown): WaveApprovalRequest {
  const {
    step,
    wave: name = step,
    ...approval
  } = readCommand<WaveApprovalRequest & { step: string }>(given, FORMS.approve);
  if (approval.revision !== undefined && approval.revision !== request.digest)
    refuse(
      `this approval is for revision ${quotedName(approval.revision)}, but the Rollout is of ${request.digest}, so nothing was approved`,
    );
  const wave = request.waves.find((each) => each.name === name);
  if (name !== undefined && !(wave && (wave.needsApproval || approval.overwrite)))
    refuse(
      `no wave named ${quotedName(name)} asks for approval; ${gatedAmong(request)}${wave ? '. A held target takes --overwrite' : ''}`,
    );
  return { ...approval, wave: name };
}

function targetIn<Request extends RolloutRequest>({ targets }: Request, given: unknown): Request['targets'][number] {
  const { target: name = '' } = readCommand<{ target: string }>(given, FORMS.skip);
  return (
    targets.find((target) => target.name === name) ??
    refuse(`no target is named ${quotedName(name)}; there are ${listSome(targets.map(nameOf), 10)}`)
  );
}

/** What a target is held for is what the person has seen. Of any other, the next survey says what it holds. */
function allowOverwrite(target: Target): void {
  const consent = target.state === 'held' ? { base: target.seen, isValid: false } : { mayOverwrite: true };
  Object.assign(target, { ...consent, state: 'pending', reason: undefined, asking: undefined, surveyedAt: undefined });
}

function gatedAmong({ waves }: RolloutRequest): string {
  const gated = waves.filter(({ needsApproval }) => needsApproval);
  return gated.length > 0 ? `these ask: ${listSome(gated.map(nameOf), 10)}` : 'none asks';
}

function heldIn(state: RolloutState, wave: Wave): string {
  const held = targetsOf(state, wave).filter((target) => target.state === 'held');
  return held.length > 0
    ? ` Held, since someone has deployed there: ${listSome(held.map(nameOf))}. Add --overwrite, or skip them.`
    : '';
}

function requireRunning({ ending }: RolloutState): void {
  if (ending) refuse('the Rollout is ending already');
}

function nameOf({ name }: { name: string }): string {
  return name;
}

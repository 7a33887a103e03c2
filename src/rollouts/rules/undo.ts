import { listSome } from '../../protocol/text.js';
import { undoOptionsOf } from '../../protocol/workflows.js';
import type { AnswerOf, RunEnd, UndoPlan } from '../contract.js';
import type { UndoProgress } from '../protocol.js';
import { mayAsk } from './outages.js';
import { asReason, hasDeployed, optionsOf, parallelismOf, targetsOf, type Target } from './state.js';
import type { Turn } from './turn.js';

/**
 * Takes the targets back, the last wave first. Every cluster is asked at once what that takes, even one that the
 * Rollout does not know to have changed, since a reset makes it forget. A lost target holds up no other.
 */
export function undo(turn: Turn): void {
  const { state } = turn;
  let isHeldUp = false;
  for (const wave of state.waves.toReversed()) {
    const open = targetsOf(state, wave).filter(({ isUndone }) => !isUndone);
    let free = isHeldUp
      ? 0
      : parallelismOf(wave) - open.filter(({ run, lost }) => run && run.verb !== 'deploy' && !lost).length;
    for (const target of open) {
      if (target.asking?.question === 'watchTargets' || target.asking?.question === 'surveyTargets')
        target.asking = undefined;
      if (target.run) continue;
      if (target.undoPlan) {
        if (free-- > 0) start(turn, target, target.undoPlan);
      } else if (target.unavailable) target.isUndone = true;
      else if (mayAsk(turn, target))
        turn.ask(target, 'planUndo', { hasDeployed: hasDeployed(target), rollBack: state.rollBack });
    }
    isHeldUp ||= open.some(({ mayHaveChanged, lost }) => mayHaveChanged && !lost);
  }
}

function start(turn: Turn, target: Target, { fromDigest, to }: UndoPlan): void {
  const { name, ending, rollBack } = turn.state;
  const { keepRevisions, by, ...shared } = undoOptionsOf(optionsOf(turn.state, target));
  const note =
    [!rollBack && `Undoes Rollout ${name}`, ending?.comment].filter(Boolean).join(': ').slice(0, LONGEST_NOTE) ||
    undefined;
  const options = { ...shared, by: ending?.by ?? by, note, fromDigest, adopt: ending?.adopt, undo: true };
  if (to === undefined) turn.start(target, 'destroy', target.release, options);
  else
    turn.start(target, 'rollback', target.release, {
      ...options,
      keepRevisions,
      revision: to,
      automatic: ending?.outcome === 'failed' && !ending.deleteClaims,
      alsoDelete: ending?.deleteClaims ? ['claims'] : undefined,
      skipGates: ending?.skipGates,
      unfix: ending?.unfix,
    });
  target.undo = { state: 'running' };
}

const LONGEST_NOTE = 1000;

export function onUndoPlanned(_turn: Turn, target: Target, answer: AnswerOf<'planUndo'>): void {
  if (target.isUndone) return;
  if (!('state' in answer))
    return void Object.assign(target, { undoPlan: answer, mayHaveChanged: true, undo: undefined });
  if (answer.state !== 'not-needed') return settle(target, answer);
  // An earlier Rollout may have brought it the same change, which this one does not take back.
  const reason =
    target.revision === undefined ? answer.reason : `it had this change already, as revision ${target.revision}`;
  settle(target, target.mayHaveChanged === undefined ? undefined : { state: 'not-needed', reason });
}

export function onUndoEnded(target: Target, end: RunEnd, isToRetry: boolean): void {
  const { to } = target.undoPlan ?? {};
  target.undoPlan = undefined;
  if (isToRetry) return;
  if (end.outcome !== 'succeeded')
    settle(target, target.isUndone ? target.undo : { state: 'failed', reason: asReason(end.reason) });
  else if (to !== undefined) settle(target, { state: 'rolled-back', to, revision: end.revision });
  else
    settle(target, {
      state: 'first-install',
      reason: end.kept?.length ? asReason(`kept: ${listSome(end.kept)}`) : undefined,
    });
}

function settle(target: Target, outcome: UndoProgress | undefined): void {
  Object.assign(target, { undo: outcome, isUndone: true });
}

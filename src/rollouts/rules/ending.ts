import { isAwaited } from './runs.js';
import type { RolloutState, Target } from './state.js';
import type { Turn } from './turn.js';

/** Keeps the targets' records up to date, and ends the Rollout once nothing that it waits for is left. */
export function close(turn: Turn): void {
  const { state } = turn;
  const { ending, targets } = state;
  const isBusy = !ending || targets.some((target) => (ending.undoes ? !target.isUndone : isAwaited(state, target)));

  for (const target of targets) {
    if (ending?.undoes) target.bakeToRecord = undefined;
    const spentInput = isBusy ? undefined : target.storedInput;
    if (
      !(target.bakeToRecord ?? spentInput) ||
      target.asking?.question === 'updateRecords' ||
      (isBusy && target.asking)
    )
      continue;
    // A survey that is still out may pin the input again, and a run that is may need it.
    if (spentInput && (target.lost || target.asking?.question === 'surveyTargets' || target.run)) state.isUntidy = true;
    if (!isBusy && (target.lost || target.run))
      Object.assign(target, { bakeToRecord: undefined, storedInput: undefined });
    else
      turn.ask(
        target,
        'updateRecords',
        { bakedMs: target.bakeToRecord, digest: target.digest, spentInput },
        { isLast: !isBusy },
      );
  }
  if (isBusy || targets.some(({ asking }) => asking?.question === 'updateRecords')) return;

  for (const target of targets) leaveAsItIs(target);
  state.ending = ending.outcome === 'undone' ? endOfUndo(state) : ending;
  state.isOver = true;
  turn.notify('end');
}

export function onRecorded(
  _turn: Turn,
  target: Target,
  _answer: object,
  { isLast }: NonNullable<Target['asking']>,
): void {
  Object.assign(target, { bakeToRecord: undefined }, isLast && { storedInput: undefined });
}

/** Its run has been asked to stop, and will when its worker returns. */
function leaveAsItIs(target: Target): void {
  if (target.state === 'deploying') target.state = 'cancelled';
  if (target.undo?.state === 'running' || (target.undoPlan && !target.undo))
    target.undo = { state: 'failed', reason: target.undo?.reason ?? 'the undo was cancelled' };
}

function endOfUndo({ ending, targets }: RolloutState): RolloutState['ending'] {
  const left = targets.find(({ undo }) => undo?.state === 'failed');
  return left
    ? { ...ending, outcome: 'failed', cause: `target ${left.name} was not undone: ${left.undo?.reason}` }
    : ending;
}

import { formatDuration } from '../../protocol/text.js';
import { asReason, isWaiting, timeoutOf, waveOf, type Target } from './state.js';
import type { Turn } from './turn.js';

/** The most that one unanswered question adds, since the Rollout's own worker may have been away too. */
const LONGEST_GAP_MS = 45_000;
const RETRY_MS = { shortest: 500, longest: 30_000 };

/** A target's cluster or worker gave no answer. That is borne for the target's timeout, while it is needed. */
export function onUnreachable(turn: Turn, target: Target, asked: NonNullable<Target['asking']>, cause: string): void {
  const { state, now } = turn;
  const { at = asked.at, forMs = 0 } = target.lost ?? {};
  const isEarly = asked.question === 'surveyTargets' && !waveOf(state, target).hasBegun;
  target.lost = { at: now, forMs: isEarly ? 0 : forMs + Math.min(now - at, LONGEST_GAP_MS) };
  const isOverdue = target.lost.forMs >= timeoutOf(state, target);
  const reason = asReason(isOverdue ? `unreachable for ${formatDuration(timeoutOf(state, target))}: ${cause}` : cause);

  if (asked.question === 'updateRecords') {
    if (state.ending && target.storedInput) state.isUntidy = true;
    Object.assign(target, { bakeToRecord: undefined, storedInput: state.ending ? undefined : target.storedInput });
  } else if (state.ending?.undoes) {
    if (target.isUndone) return;
    const isGivenUp = isOverdue || target.state === 'skipped' || !target.mayHaveChanged;
    if (target.mayHaveChanged) target.undo = { state: isGivenUp ? 'failed' : 'running', reason };
    if (isGivenUp) target.isUndone = true;
  } else if (isEarly && isWaiting(target)) {
    if (!state.isValidated)
      turn.note('warnings', { message: `target ${target.name} will be validated when its wave begins: ${reason}` });
    Object.assign(target, { surveyedAt: now, wouldChange: undefined }, target.state === 'pending' && { reason });
  } else if (target.state !== 'skipped' && target.state !== 'failed') {
    if (isOverdue) return turn.fail(target, reason);
    if (target.state !== 'held') target.reason = reason;
    if (target.watch)
      target.watch = { ...target.watch, isConfirmed: false, doubt: { kind: 'unreachable', since: now } };
  }
}

/** Whether a question may be put now. A target that is lost is asked less and less often. */
export function mayAsk(turn: Turn, { asking, lost }: Target): boolean {
  if (asking) return false;
  if (!lost) return true;
  return turn.hasReached(lost.at + Math.min(RETRY_MS.longest, Math.max(RETRY_MS.shortest, lost.forMs / 4)));
}

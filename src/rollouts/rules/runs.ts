import type { AnswerOf, RunEnd } from '../contract.js';
import { mayAsk } from './outages.js';
import { asReason, waveOf, workflowIdFor, type RolloutState, type Run, type Target } from './state.js';
import { noteFreeze } from './surveys.js';
import type { Turn } from './turn.js';
import { onUndoEnded } from './undo.js';
import { isProven } from './waves.js';

/** A run reports its own end. It is asked only what it waits for, and to learn that its cluster still answers. */
const FOLLOW_MS = { inherited: 500, shortest: 3000, longest: 30_000 };
const MOST_RETRIES = 3;

/** Cancels the runs that are no longer wanted. With `onFailure: stop`, deploys that have begun may finish. */
export function stopRuns(turn: Turn): void {
  const { ending } = turn.state;
  const stopsDeploys = ending && (ending.undoes || ending.outcome !== 'failed');
  for (const target of turn.state.targets) {
    const isUnwanted =
      target.run?.verb === 'deploy' ? target.state === 'skipped' || stopsDeploys : !ending?.undoes || target.isUndone;
    if (isUnwanted) turn.cancel(target);
  }
}

/** Whether the Rollout has reason to know when a target's run ends. Only an undo must, of one that it has given up. */
export function isAwaited({ ending }: RolloutState, { run, state, lost, isUndone }: Target): boolean {
  if (ending?.undoes) return run !== undefined && !isUndone;
  return run !== undefined && !(run.isCancelled && (state === 'skipped' || lost));
}

export function followRuns(turn: Turn): void {
  const { state, now } = turn;
  for (const target of state.targets) {
    const { run } = target;
    if (!run?.hasStarted || !isAwaited(state, target) || !mayAsk(turn, target)) continue;
    if (!target.lost && !turn.hasReached(nextFollowOf(run))) continue;
    target.run = { ...run, askedAt: now };
    turn.ask(target, 'followTargets', { workflowId: workflowIdFor(state, target, run) });
  }
}

/** Rounded up, so that the runs of a cluster share an activity. */
function nextFollowOf({ since, askedAt = since, isInherited }: Run): number {
  const shortest = isInherited ? FOLLOW_MS.inherited : FOLLOW_MS.shortest;
  const pause = Math.min(FOLLOW_MS.longest, Math.max(shortest * 0.9, (askedAt - since) / 4));
  return Math.ceil((askedAt + pause) / shortest) * shortest;
}

export function onFollowed(turn: Turn, target: Target, { end, reason }: AnswerOf<'followTargets'>): void {
  if (end) return onRunEnded(turn, target, end);
  const waitsFor = reason && asReason(reason);
  if (target.undo?.state === 'running') target.undo = { state: 'running', reason: waitsFor };
  else if (target.state === 'deploying') target.reason = waitsFor;
}

export function onRunEnded(turn: Turn, target: Target, end: RunEnd): void {
  const run = target.run as Run;
  Object.assign(
    target,
    { run: undefined, lost: undefined },
    target.asking?.question === 'followTargets' && { asking: undefined },
  );
  // Another run got in its way, or a reset of the Rollout stopped it. What the cluster holds then says how to go on.
  const wasInterrupted = end.outcome === 'superseded' || (end.outcome === 'cancelled' && run.wasFound);
  const isToRetry = Boolean(wasInterrupted) && !run.isCancelled && (target.retries ?? 0) < MOST_RETRIES;
  if (isToRetry) target.retries = (target.retries ?? 0) + 1;
  if (end.outcome === 'succeeded') turn.warnOf(target, end.warnings);
  if (run.verb !== 'deploy') return onUndoEnded(target, end, isToRetry);

  const wave = waveOf(turn.state, target);
  wave.movedAt = turn.now;
  if (end.outcome === 'succeeded') {
    const digest = end.changed ? undefined : target.base;
    Object.assign(target, { revision: end.revision, digest, mayHaveChanged: end.changed || target.isOwn === true });
    if (end.changed && wave.bakeMs > 0 && isProven(target, wave)) target.bakeToRecord = target.bakedMs;
  }
  if (end.outcome === 'failed' && end.frozen) target.mayHaveChanged = target.isOwn;
  if (target.state !== 'deploying') return;
  if (end.outcome === 'succeeded')
    Object.assign(target, { state: 'ready', reason: undefined, watch: { healthyMs: 0 } });
  else if (end.frozen) noteFreeze(turn, Object.assign(target, { state: 'pending', surveyedAt: turn.now }), end.frozen);
  else if (isToRetry) Object.assign(target, { state: 'pending', reason: undefined, isValid: false });
  else if (run.isCancelled && end.outcome === 'cancelled')
    Object.assign(target, { state: 'cancelled', reason: undefined });
  else turn.fail(target, end.reason);
}

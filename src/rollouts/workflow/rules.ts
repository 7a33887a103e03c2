import { isUnreachable, type TargetHealth, type Unreachable } from '../protocol.js';
import { count, formatDuration } from '../../protocol/text.js';
import { asReason, readyTargets, targetsOf, timeoutOf, type RolloutState, type Target, type Wave } from './state.js';

// A Rollout's decisions. They read no clock and call nothing of Temporal's.

/** `hold` waits for an approval or a resume, and `confirm` is the fresh look that follows one. */
export interface Move {
  kind: 'deploy' | 'bake' | 'hold' | 'confirm' | 'undo';
  wave: Wave;
}

const LOOK_EVERY_MS = { longest: 30_000, shortestForBake: 1000 };
const LOOKS_PER_BAKE = 10;
/** Starting a target takes the workflow some 5 ms, and a workflow task has 4 s on a worker that may be busy. */
const MOST_IN_FLIGHT = 100;

/** What to do now. Nothing means that the Rollout is over. */
export function nextMove(state: RolloutState): Move | undefined {
  if (state.ending) {
    const wave = state.waves.findLast((each) => targetsOf(state, each).some(needsUndo));
    return state.ending.undoes && wave ? { kind: 'undo', wave } : undefined;
  }
  for (const wave of state.waves) {
    const states = new Set(targetsOf(state, wave).map((target) => target.state));
    if (states.has('pending')) {
      if (state.isPaused || (wave.needsApproval && !wave.approval)) return { kind: 'hold', wave };
      return { kind: state.needsFreshLook && readyTargets(state).length > 0 ? 'confirm' : 'deploy', wave };
    }
    if (states.has('deploying')) return { kind: 'deploy', wave };
    // A target that was skipped after its deploy may still harm the others, so they are watched all the same.
    const hasChanged = states.has('ready') || targetsOf(state, wave).some(({ mayHaveChanged }) => mayHaveChanged);
    if (hasChanged && readyTargets(state).length > 0 && wave.bakeMs > 0 && !wave.isBaked) return { kind: 'bake', wave };
  }
  return undefined;
}

export function parallelismOf({ maxParallel }: Wave): number {
  return Math.min(maxParallel, MOST_IN_FLIGHT);
}

export function needsUndo({ mayHaveChanged, undo }: Target): boolean {
  return mayHaveChanged === true && !undo;
}

/** How the Rollout ends if a wave has more failed targets than it tolerates. A regression counts in its own wave. */
export function failureIn(state: RolloutState): RolloutState['ending'] {
  for (const wave of state.waves) {
    const failed = targetsOf(state, wave).filter((target) => target.state === 'failed');
    const [first] = failed;
    if (!first || failed.length <= wave.maxFailures) continue;
    const others = failed.length > 1 ? ` (and ${count(failed.length - 1, 'other')})` : '';
    const cause = `target ${first.name}${others} of wave ${wave.name}: ${first.reason}`;
    return { outcome: 'failed', cause, undoes: state.onFailure === 'rollback' };
  }
  return undefined;
}

/** Whether the work on a target is to be cancelled. With `onFailure: stop`, deploys that have begun may finish. */
export function isToStop({ ending }: RolloutState, target: Target): boolean {
  if (target.undo) return !ending?.undoes;
  return target.state === 'skipped' || (ending !== undefined && (ending.undoes || ending.outcome === 'cancelled'));
}

export function bakedMsOf(state: RolloutState): number {
  const ready = readyTargets(state);
  return ready.length > 0 ? Math.min(...ready.map(({ healthyMs = 0 }) => healthyMs)) : 0;
}

/**
 * The next look at the finished targets. A bake is credited with the interval and never with the time that passed,
 * so an hour in which no worker ran counts for no more than any other gap between two looks.
 */
export function nextLook(state: RolloutState, { kind, wave }: Move): { at: number; creditMs: number; isLast: boolean } {
  const leftMs = kind === 'bake' ? wave.bakeMs - bakedMsOf(state) : Infinity;
  const forBake = kind === 'bake' ? Math.max(LOOK_EVERY_MS.shortestForBake, wave.bakeMs / LOOKS_PER_BAKE) : Infinity;
  const forChecks = readyTargets(state).map(({ everyMs = Infinity }) => everyMs);
  const isInDoubt = readyTargets(state).some(({ doubt }) => doubt);
  const intervalMs = Math.min(LOOK_EVERY_MS.longest, forBake, ...forChecks, isInDoubt ? Infinity : Math.max(0, leftMs));
  const creditMs = kind === 'bake' && state.lookedAt !== undefined ? intervalMs : 0;
  return {
    at: state.lookedAt === undefined ? 0 : state.lookedAt + intervalMs,
    creditMs,
    isLast: kind === 'confirm' || creditMs >= leftMs,
  };
}

/** How a finished target changes with what a look at it found. */
export function afterLook(
  target: Target,
  found: TargetHealth | Unreachable,
  { now, creditMs }: { now: number; creditMs: number },
): Partial<Target> {
  const { state, reason, graceMs, ...measured } = isUnreachable(found)
    ? { state: 'unreachable', reason: found.unreachable, graceMs: timeoutOf(target) }
    : found;
  if (state === 'healthy')
    return { ...measured, doubt: undefined, reason: undefined, healthyMs: (target.healthyMs ?? 0) + creditMs };
  if (state === 'failed') return { state, reason: asReason(reason ?? ''), doubt: undefined, tallies: undefined };
  const since = target.doubt?.kind === state ? target.doubt.since : now;
  if (graceMs === undefined || now - since < graceMs)
    return { ...measured, doubt: { kind: state, since }, reason: asReason(reason ?? '') };
  return {
    state: 'failed',
    reason: asReason(`${state} for ${formatDuration(graceMs)}: ${reason}`),
    doubt: undefined,
    tallies: undefined,
    ...(state === 'unreachable' && { wasUnreachable: true }),
  };
}

/** Whether a look that has just ended completes a bake or a confirmation. Unknown is not healthy. */
export function opensGate(state: RolloutState, { kind, wave }: Move): boolean {
  if (readyTargets(state).some(({ doubt }) => doubt)) return false;
  return kind === 'confirm' || (kind === 'bake' && bakedMsOf(state) >= wave.bakeMs);
}

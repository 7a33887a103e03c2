import { count } from '../../protocol/text.js';
import { inputFor } from '../contract.js';
import { mayAsk } from './outages.js';
import {
  isWaiting,
  optionsOf,
  parallelismOf,
  targetsOf,
  type Ending,
  type RolloutState,
  type Target,
  type Wave,
} from './state.js';
import { survey } from './surveys.js';
import type { Turn } from './turn.js';
import { beginBake, isConfirmed, watch, watchedIn } from './watching.js';

/** What the first unfinished wave is at. `review` finds what it would change, and `confirm` looks at the earlier ones. */
export interface Stage {
  kind: 'review' | 'approval' | 'pause' | 'confirm' | 'deploy' | 'bake';
  wave: Wave;
}

/** How often a target that waits for a person is checked for deploys by others. */
const GLANCE_MS = 30_000;
const SHORTEST_GLANCE_MS = 2000;

/** Takes the waves as far as they can go now. */
export function goOn(turn: Turn): void {
  const { state } = turn;
  for (;;) {
    const stage = stageOf(state);
    state.ending = failureIn(state) ?? (stage ? undefined : { outcome: 'succeeded' });
    if (state.ending || !stage) return;
    if (!WORK[stage.kind](turn, stage.wave, targetsOf(state, stage.wave))) return watch(turn, stage);
  }
}

export function stageOf(state: RolloutState): Stage | undefined {
  const watched = watchedIn(state);
  for (const wave of state.waves) {
    const own = targetsOf(state, wave);
    const waiting = own.filter(isWaiting);
    const at = (kind: Stage['kind']): Stage => ({ kind, wave });
    if (waiting.length > 0) {
      if (wave.needsApproval && !wave.approval && !wave.hasBegun) {
        if (waiting.some(isToBeReviewed)) return at('review');
        if (waiting.some(({ wouldChange }) => wouldChange !== false)) return at('approval');
      }
      if (state.isPaused) return at('pause');
      const isInDoubt = !wave.hasBegun && watched.some(({ watch }) => watch.doubt);
      return at(state.needsFreshLook || isInDoubt ? 'confirm' : 'deploy');
    }
    if (own.some((target) => target.state === 'deploying')) return at('deploy');
    // A target that was skipped after its deploy may still harm the others, so they are watched all the same.
    const isNew = (target: Target): boolean =>
      (target.state === 'ready' || target.mayHaveChanged === true) && !isProven(target, wave);
    if (wave.bakeMs > 0 && wave.bake !== 'passed' && watched.length > 0 && own.some(isNew)) return at('bake');
  }
  return undefined;
}

/** Whether its record shows that what the Rollout brings has passed this bake there. */
export function isProven({ wouldChange, bakedMs = 0 }: Target, wave: Wave): boolean {
  return wouldChange === false && bakedMs >= wave.bakeMs;
}

function isToBeReviewed({ surveyedAt, unavailable }: Target): boolean {
  return surveyedAt === undefined && !unavailable;
}

/** Each returns whether it has moved the Rollout to another stage. */
const WORK: Record<Stage['kind'], (turn: Turn, wave: Wave, own: Target[]) => boolean> = {
  review(turn, _wave, own) {
    for (const target of own) if (isWaiting(target) && isToBeReviewed(target) && !target.asking) survey(turn, target);
    return false;
  },

  approval(turn, wave, own) {
    if (!wave.hasAsked) turn.notify('approval');
    wave.hasAsked = true;
    glanceAt(turn, own.filter(isWaiting));
    return false;
  },

  pause: () => false,

  confirm({ state }) {
    if (!isConfirmed(state)) return false;
    state.needsFreshLook = false;
    return true;
  },

  deploy(turn, wave, own) {
    if (!wave.hasBegun) begin(turn, wave);
    const unavailable = own.filter((target) => target.state === 'pending' && target.unavailable);
    for (const target of unavailable) turn.fail(target, target.unavailable ?? '');
    if (unavailable.length > 0) return true;

    let free = parallelismOf(wave) - own.filter((target) => target.state === 'deploying').length;
    for (const target of own.filter(({ state, frozen }) => state === 'pending' && !frozen)) {
      if (target.isValid && !target.mayOverwrite && !target.lost) {
        if (free-- > 0) deploy(turn, wave, target);
      } else if (mayAsk(turn, target)) survey(turn, target);
    }
    glanceAt(
      turn,
      own.filter(({ state }) => state === 'held'),
    );
    const frozen = own.filter(({ state, frozen }) => state === 'pending' && frozen);
    const frozenMs = turn.now - Math.max(...frozen.map((target) => target.frozen?.at ?? 0));
    glanceAt(turn, frozen, Math.min(GLANCE_MS, Math.max(SHORTEST_GLANCE_MS, frozenMs / 10)));
    return false;
  },

  bake({ state }, wave, own) {
    if (!wave.bake) beginBake(state);
    wave.bake = isConfirmed(state) ? 'passed' : 'running';
    if (wave.bake === 'passed') for (const target of own) if (target.watch) target.bakeToRecord = wave.bakeMs;
    return wave.bake === 'passed';
  },
};

function begin({ state, now }: Turn, wave: Wave): void {
  Object.assign(wave, { hasBegun: true, movedAt: now });
  // By the time that a later wave asks for approval, what it would change may be something else.
  for (const target of state.targets.filter((each) => each.wave !== wave.name && isWaiting(each)))
    Object.assign(target, { surveyedAt: undefined }, target.frozen && { frozen: undefined, reason: undefined });
}

function deploy(turn: Turn, wave: Wave, target: Target): void {
  const { state, now } = turn;
  const approvals = wave.approval && [{ step: `wave ${wave.name}`, ...wave.approval }];
  const options = { ...optionsOf(state, target), fromDigest: target.base, approvals };
  turn.start(target, 'deploy', inputFor(target, state.source), options);
  Object.assign(target, { state: 'deploying', reason: undefined, mayHaveChanged: true });
  wave.movedAt = now;
}

/** All at the same time, so that the targets of a cluster share an activity. */
function glanceAt(turn: Turn, targets: Target[], everyMs = GLANCE_MS): void {
  const idle = targets.filter(({ asking, unavailable }) => !asking && !unavailable);
  const oldest = Math.min(...idle.map(({ surveyedAt = 0, lost }) => lost?.at ?? surveyedAt));
  if (turn.hasReached(oldest + everyMs)) for (const target of idle) survey(turn, target, { ifMoved: true });
}

/** How the Rollout ends if a wave has more failed targets than it tolerates. A regression counts in its own wave. */
export function failureIn(state: RolloutState): Ending | undefined {
  const all = state.targets.filter((target) => target.state === 'failed');
  for (const wave of state.waves) {
    const failed = all.filter((target) => target.wave === wave.name);
    const [first] = failed;
    if (!first || failed.length <= wave.maxFailures) continue;
    const others = failed.length > 1 ? ` (and ${count(failed.length - 1, 'other')})` : '';
    const cause = `target ${first.name}${others} of wave ${wave.name}: ${first.reason}`;
    return { outcome: 'failed', cause, undoes: state.onFailure === 'rollback' };
  }
  return undefined;
}

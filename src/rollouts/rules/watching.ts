import { formatDuration } from '../../protocol/text.js';
import type { TargetHealth } from '../contract.js';
import type { CheckProgress } from '../protocol.js';
import { asReason, hasDeployed, type RolloutState, type Target, type Watch } from './state.js';
import type { Turn } from './turn.js';
import type { Stage } from './waves.js';

type Watched = Target & { watch: Watch };

const LOOK_EVERY_MS = { longest: 30_000, inDoubt: 5000, shortestForBake: 1000 };
const LOOKS_PER_BAKE = 10;
/** While a wave's deploys keep ending, only this many of its own targets are watched: those that come first. */
const SENTINELS = 20;
/** For one check of one target, and for all together, which must fit a payload. */
const MOST_MEASUREMENTS = { each: 60, all: 6000 };

/** The targets that are done so far, and still run what the Rollout deployed. */
export function watchedIn({ targets }: RolloutState): Watched[] {
  return targets.filter((target): target is Watched => target.watch !== undefined);
}

/** Whether a thorough look has found every one of them healthy. Unknown is not healthy. */
export function isConfirmed(state: RolloutState): boolean {
  return watchedIn(state).every(({ watch }) => watch.isConfirmed && !watch.doubt);
}

export function bakedMsOf(state: RolloutState): number {
  const watched = watchedIn(state);
  return watched.length > 0 ? Math.min(...watched.map(({ watch }) => watch.healthyMs)) : 0;
}

export function beginBake(state: RolloutState): void {
  lookAgain(state, { healthyMs: 0, restarts: undefined });
}

export function requireFreshLook(state: RolloutState): void {
  state.needsFreshLook = true;
  lookAgain(state);
}

function lookAgain(state: RolloutState, changes: Partial<Watch> = {}): void {
  for (const target of watchedIn(state)) {
    target.watch = { ...target.watch, at: undefined, isConfirmed: false, ...changes };
    if (target.asking?.question === 'watchTargets') target.asking = undefined;
  }
}

/** Looks at the finished targets that are due. Those that nearly are come along, so that a cluster's share an activity. */
export function watch(turn: Turn, stage: Stage): void {
  const idle = toBeWatched(turn, stage).filter(({ asking }) => !asking);
  const looks = idle.map((target) => ({ target, ...nextLook(target.watch, stage, turn.now) }));
  if (!turn.hasReached(Math.min(...looks.map(({ dueAt }) => dueAt)))) return;

  for (const { target, dueAt, everyMs, creditMs, isLast } of looks) {
    if (dueAt > turn.now + everyMs / 2) {
      turn.hasReached(dueAt);
      continue;
    }
    const { tallies, restarts } = target.watch;
    const isBaking = stage.kind === 'bake';
    target.watch = { ...target.watch, at: turn.now };
    turn.ask(
      target,
      'watchTargets',
      {
        digest: target.digest,
        hasDeployed: hasDeployed(target),
        tallies,
        isLast,
        isBaking,
        restarts: isBaking ? restarts : undefined,
      },
      { creditMs, isLast },
    );
  }
}

function toBeWatched(turn: Turn, { kind, wave }: Stage): Watched[] {
  const all = watchedIn(turn.state);
  const own = all.filter((target) => target.wave === wave.name);
  if (kind !== 'deploy' || own.length <= SENTINELS || turn.hasReached((wave.movedAt ?? 0) + LOOK_EVERY_MS.longest))
    return all;
  const isBegun = ({ watch }: Watched): boolean => watch.at !== undefined;
  const sentinels = [...own.filter(isBegun), ...own.filter((target) => !isBegun(target))].slice(0, SENTINELS);
  return [...all.filter((target) => target.wave !== wave.name), ...sentinels];
}

/** A look adds no more than one interval to a bake, so time in which no worker ran does not count. */
function nextLook(
  watch: Watch,
  { kind, wave }: Stage,
  now: number,
): { dueAt: number; everyMs: number; creditMs: number; isLast: boolean } {
  const { at, doubt, healthyMs } = watch;
  const leftMs = kind === 'bake' ? wave.bakeMs - healthyMs : Infinity;
  const forBake = kind === 'bake' ? Math.max(LOOK_EVERY_MS.shortestForBake, wave.bakeMs / LOOKS_PER_BAKE) : Infinity;
  const everyMs = Math.min(doubt ? LOOK_EVERY_MS.inDoubt : LOOK_EVERY_MS.longest, forBake, watch.everyMs ?? Infinity);
  const creditMs = kind === 'bake' && at !== undefined ? Math.min(now - at, everyMs) : 0;
  const pauseMs = leftMs > 0 && !doubt ? Math.min(everyMs, leftMs) : everyMs;
  const isOwed = kind === 'confirm' && !watch.isConfirmed && !doubt;
  return {
    dueAt: at === undefined || isOwed ? now : at + pauseMs,
    everyMs,
    creditMs,
    isLast: kind === 'confirm' || creditMs >= leftMs,
  };
}

export function onLook(
  turn: Turn,
  target: Target,
  health: TargetHealth,
  { creditMs = 0, isLast }: NonNullable<Target['asking']>,
): void {
  const { state, now } = turn;
  if (!target.watch || state.ending) return;
  const { state: kind, reason = '', graceMs, digest, checks, ...measured } = health;
  const before = { ...target.watch, ...measured, isConfirmed: false };
  target.digest = digest ?? target.digest;
  if (checks) target.checks = withMeasurements(state, target.checks, checks);

  if (kind === 'healthy') {
    target.watch = { ...before, doubt: undefined, healthyMs: before.healthyMs + creditMs, isConfirmed: isLast };
    target.reason = undefined;
  } else if (kind === 'replaced' && hasLaterWaveBegun(state, target)) {
    Object.assign(target, { watch: undefined, reason: asReason(`no longer watched: ${reason}`) });
    turn.note('warnings', { message: `target ${target.name} is ${target.reason}` });
  } else if (kind === 'replaced' || kind === 'failed') {
    turn.fail(target, reason);
  } else {
    const since = before.doubt?.kind === kind ? before.doubt.since : now;
    if (graceMs !== undefined && now - since >= graceMs)
      return turn.fail(target, `${kind} for ${formatDuration(graceMs)}: ${reason}`);
    Object.assign(target, { watch: { ...before, doubt: { kind, since } }, reason: asReason(reason) });
  }
}

function hasLaterWaveBegun({ waves }: RolloutState, target: Target): boolean {
  return waves.findLastIndex(({ hasBegun }) => hasBegun) > waves.findIndex(({ name }) => name === target.wave);
}

function withMeasurements(
  { targets }: RolloutState,
  known: CheckProgress[] = [],
  fresh: CheckProgress[],
): CheckProgress[] {
  const room = Math.floor(MOST_MEASUREMENTS.all / targets.length);
  const most = Math.min(MOST_MEASUREMENTS.each, Math.max(1, Math.floor(room / fresh.length)));
  return fresh.slice(0, room).map((check) => {
    const earlier = known.find(({ name }) => name === check.name)?.measurements ?? [];
    return { ...check, measurements: [...earlier, ...check.measurements].slice(-most) };
  });
}

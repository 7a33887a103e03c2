import { condition } from '@temporalio/workflow';
import { passPacingMarker } from '../../workflows/versions.js';
import { ask, unlessEnding } from './clusters.js';
import { afterLook, needsUndo, nextLook, nextMove, opensGate, parallelismOf, type Move } from './rules.js';
import type { RolloutRun } from './run.js';
import { readyTargets, targetsOf, type Target } from './state.js';
import { deployTarget, undoTarget } from './targets.js';

export async function deployWave(run: RolloutRun, move: Move): Promise<void> {
  run.state.needsFreshLook = false;
  await inParallel(run, move, ({ state }) => state === 'pending', deployTarget);
  run.state.lookedAt = undefined;
}

export function undoWave(run: RolloutRun, move: Move): Promise<void> {
  return inParallel(run, move, needsUndo, undoTarget);
}

/** Waits for the next look at all the targets done so far, and takes it. It returns early if there is other work. */
export async function watchTargets(run: RolloutRun, move: Move): Promise<void> {
  const { state } = run;
  const hasMovedOn = (): boolean => !isStill(run, move);
  if (readyTargets(state).length === 0) return condition(hasMovedOn);
  const { at, creditMs, isLast } = nextLook(state, move);
  if (at > Date.now() && (await condition(hasMovedOn, at - Date.now()))) return;

  state.lookedAt = Date.now();
  const answers = await unlessEnding(state, () => ask(state, 'watchTargets', readyTargets(state), { isLast }));
  if (!answers) return;
  for (const [target, found] of answers)
    if (target.state === 'ready') Object.assign(target, afterLook(target, found, { now: Date.now(), creditMs }));
  if (opensGate(state, move)) openGate(run, move);
  run.changed();
}

function openGate({ state }: RolloutRun, { kind, wave }: Move): void {
  state.needsFreshLook = false;
  if (kind === 'bake') wave.isBaked = true;
  for (const target of state.targets) target.healthyMs = undefined;
}

/** Works through a wave's targets, `maxParallel` at a time, for as long as that is still what is to be done. */
async function inParallel(
  run: RolloutRun,
  move: Move,
  isDue: (target: Target) => boolean,
  work: (run: RolloutRun, target: Target) => Promise<void>,
): Promise<void> {
  const targets = targetsOf(run.state, move.wave);
  // A workflow that continues as new loses its children, so those that are running end first.
  const next = (): Target | undefined =>
    isStill(run, move) && !run.isToContinueAsNew ? targets.find(isDue) : undefined;
  const lane = async (): Promise<void> => {
    for (let target = next(); target; target = next()) await work(run, target);
  };
  const parallelism = parallelismOf(move.wave);
  if (parallelism !== move.wave.maxParallel) passPacingMarker();
  await Promise.all(Array.from({ length: Math.min(parallelism, targets.length) }, lane));
}

function isStill({ state }: RolloutRun, { kind, wave }: Move): boolean {
  const move = nextMove(state);
  return move?.kind === kind && move.wave === wave;
}

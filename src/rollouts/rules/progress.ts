import { groupBy } from '../../collections.js';
import type { Problem } from '../../protocol/problems.js';
import { count } from '../../protocol/text.js';
import type {
  Review,
  RolloutMemo,
  RolloutProgress,
  RolloutStanding,
  TargetProgress,
  WaveProgress,
} from '../protocol.js';
import { forTargets } from '../text.js';
import { isWaiting, targetsOf, workflowIdFor, type RolloutState, type Target, type Wave } from './state.js';
import { bakedMsOf } from './watching.js';
import { isProven, stageOf, type Stage } from './waves.js';

// What a Rollout tells the outside about its state.

const MOST_NAMESPACES = 50;
const TOO_MANY: Review = { params: {}, changes: ['too many kinds of change to list; "falsework diff" shows them'] };
const UNKNOWN: Review = { params: {}, changes: ['not known, since they could not be compared'] };

export function progressOf(state: RolloutState): RolloutProgress {
  const {
    name,
    digest,
    ending,
    startedAt,
    options: { by, commit, note },
  } = state;
  const stage = state.isValidated && !state.isQueued && !ending ? stageOf(state) : undefined;
  return {
    ...(state.isDryRun && { dryRun: true }),
    name,
    namespace: state.namespace,
    release: state.targets.find(({ release }) => release.name !== name)?.release.name,
    steering: state.steering,
    phase: phaseOf(state),
    ...(state.isQueued && ending && { hadNoTurn: true }),
    cause: ending?.cause,
    digest,
    by,
    commit,
    note,
    params: paramsOf(state),
    startedAt,
    waves: state.waves.map((wave) => progressOfWave(state, wave, stage)),
    targets: state.targets.map((target) => progressOfTarget(state, target)),
    warnings: findingsIn(state, 'warnings'),
  };
}

export function findingsIn(state: RolloutState, list: 'problems' | 'warnings'): Problem[] {
  const nameAt = (index: number): string => state.targets[index]?.name ?? '';
  return state[list].map(({ problem, targets }) => forTargets(problem, targets.toSorted((a, b) => a - b).map(nameAt)));
}

export function memoOf(state: RolloutState): RolloutMemo {
  const {
    format,
    options: { by, commit, note },
    targets,
    waves,
    ending,
    isOver,
    isUntidy,
  } = state;
  // A deploy may be stopped before its first write, which only the undo finds out.
  const changed = targets.filter(({ mayHaveChanged, undo }) => mayHaveChanged && undo?.state !== 'not-needed').length;
  const changing = isOver && !state.isDryRun ? changed : targets.filter(({ wouldChange }) => wouldChange).length;
  const namespaces = [...new Set(targets.map(({ release }) => release.namespace))];
  return {
    format,
    namespaces: namespaces.length <= MOST_NAMESPACES ? namespaces : undefined,
    startedAt: new Date(state.startedAt).toISOString(),
    by,
    commit,
    note,
    approvals: waves.flatMap(({ name, approval }) => (approval ? { step: name, ...approval } : [])),
    ...(!isOver && { standing: standingOf(state) }),
    ...((state.isValidated ?? isOver) && {
      params: paramsOf(state),
      changes: `${changing} of ${count(targets.length, 'target')}`,
    }),
    ...(isOver && {
      outcome: ending?.outcome,
      cause: ending?.cause,
      changedNothing: changed === 0,
      isTidy: !isUntidy,
    }),
  };
}

/** Why the Rollout goes no further until a person acts, if that is so. */
export function personalWaitOf(state: RolloutState): 'approval' | 'held' | 'paused' | 'frozen' | undefined {
  const phase = phaseOf(state);
  if (phase !== 'running' || state.ending) return phase === 'paused' ? phase : undefined;
  const stage = stageOf(state);
  if (stage?.kind === 'approval') return 'approval';
  if (state.targets.some((target) => target.state === 'held')) return 'held';
  return stage && targetsOf(state, stage.wave).some((target) => target.frozen && isWaiting(target))
    ? 'frozen'
    : undefined;
}

function standingOf(state: RolloutState): RolloutStanding {
  const phase = phaseOf(state);
  if (phase === 'validating' || phase === 'queued' || phase === 'rolling-back') return { state: phase };
  const stage = state.ending ? undefined : stageOf(state);
  return { state: personalWaitOf(state) ?? (stage?.kind === 'bake' ? 'baking' : 'deploying'), wave: stage?.wave.name };
}

function phaseOf({ ending, isOver, isValidated, isQueued, isPaused }: RolloutState): RolloutProgress['phase'] {
  if (isOver && ending) return ending.outcome;
  if (ending?.undoes) return 'rolling-back';
  if (!isValidated) return 'validating';
  return isQueued ? 'queued' : isPaused ? 'paused' : 'running';
}

function progressOfWave(rollout: RolloutState, wave: Wave, stage?: Stage): WaveProgress {
  const { name, bakeMs, approval } = wave;
  const own = targetsOf(rollout, wave);
  const state = stateOf(rollout, wave, own, stage?.wave === wave ? stage.kind : undefined);
  const bakedMs =
    state === 'baking' ? Math.min(bakeMs, bakedMsOf(rollout)) : state === 'done' || wave.bake === 'passed' ? bakeMs : 0;
  const compared = own.filter((target) => target.state !== 'skipped' && (rollout.isValidated ?? target.surveyedAt));
  const groups = groupBy(
    compared,
    ({ review, wouldChange }) => rollout.reviews[review ?? -1] ?? (wouldChange === undefined ? UNKNOWN : TOO_MANY),
  );
  const reviews = [...groups].map(([review, targets]) => ({
    targets: targets.map((target) => target.name),
    ...review,
  }));
  return { name, state, bakeMs, bakedMs, approval, reviews };
}

function stateOf({ ending }: RolloutState, wave: Wave, own: Target[], stage?: Stage['kind']): WaveProgress['state'] {
  if (stage === 'approval') return 'approval';
  if (stage === 'bake') return 'baking';
  if (stage === 'deploy' || (stage && own.some(({ state }) => state === 'deploying'))) return 'deploying';
  if (!ending) return own.some(isWaiting) ? 'pending' : 'done';
  if (own.every(isWaiting)) return 'pending';
  const hasPassed = (target: Target): boolean =>
    target.state === 'skipped' ||
    (target.state === 'ready' && (wave.bakeMs === 0 || wave.bake === 'passed' || isProven(target, wave)));
  return ending.outcome === 'succeeded' || (own.every(hasPassed) && !ending.undoes) ? 'done' : 'stopped';
}

function progressOfTarget(rollout: RolloutState, target: Target): TargetProgress {
  const { name, wave, release, taskQueue, state, reason, run, revision, before, checks, undo } = target;
  const workflowId = run && workflowIdFor(rollout, target, run);
  return {
    name,
    wave,
    namespace: release.namespace,
    taskQueue,
    state,
    reason,
    workflowId,
    revision,
    before,
    checks,
    undo,
  };
}

function paramsOf({ targets, reviews }: RolloutState): Record<string, unknown> | undefined {
  const texts = reviews.map(({ params }) => JSON.stringify(params));
  const groups = groupBy(
    targets.filter(({ review }) => review !== undefined),
    ({ review = 0 }) => texts[review],
  );
  // Of equal groups the later one, which is nearer to production.
  const [most] = [...groups.values()].toReversed().toSorted((a, b) => b.length - a.length);
  return reviews[most?.[0].review ?? -1]?.params;
}

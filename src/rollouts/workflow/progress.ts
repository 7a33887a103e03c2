import { workflowInfo } from '@temporalio/workflow';
import { code, truncated } from '../../protocol/text.js';
import { startNotification } from '../../workflows/notify.js';
import {
  describeEnd,
  describeTarget,
  describeWave,
  type RolloutProgress,
  type TargetProgress,
  type WaveProgress,
} from '../protocol.js';
import { bakedMsOf, nextMove } from './rules.js';
import { idPrefixOf, targetsOf, type RolloutState, type Target, type Wave } from './state.js';

/** Asks once for each wave, however often the workflow continues as new. */
export async function notifyOfApproval(state: RolloutState, wave: Wave): Promise<void> {
  const waiting = progressOf(state).waves.find(({ name, state }) => name === wave.name && state === 'approval');
  if (!waiting || wave.hasAsked) return;
  wave.hasAsked = true;
  await say(state, [`Rollout ${state.name}: wave ${wave.name} waits for approval.`, describeWave(waiting, state.name)]);
}

export function notifyOfEnd(state: RolloutState): Promise<void> {
  return say(state, describeEnd(progressOf(state)));
}

async function say({ name, notifies, isDryRun }: RolloutState, [headline = '', ...details]: string[]): Promise<void> {
  const { workflowId, runId } = workflowInfo();
  if (notifies && !isDryRun)
    await startNotification({ release: { name }, run: { workflowId, runId }, headline, details });
}

const MOST_TARGETS_DETAILED = 60;
const LONGEST_DETAIL = 200;

export function progressOf(state: RolloutState): RolloutProgress {
  const { name, ending, startedAt, warnings } = state;
  const move = state.isValidated && !ending ? nextMove(state) : undefined;
  const stateOf = (wave: Wave): WaveProgress['state'] => {
    const states = targetsOf(state, wave).map((target) => target.state);
    if (move?.wave === wave && move.kind === 'bake') return 'baking';
    if (move?.wave === wave && move.kind === 'hold' && wave.needsApproval && !wave.approval) return 'approval';
    if (move?.wave === wave && (move.kind === 'deploy' || states.includes('deploying'))) return 'deploying';
    if (!ending) return states.includes('pending') ? 'pending' : 'done';
    if (states.every((each) => each === 'pending')) return 'pending';
    const hasPassed =
      states.every((each) => each === 'ready' || each === 'skipped') && (wave.isBaked ?? wave.bakeMs === 0);
    return hasPassed && !ending.undoes ? 'done' : 'stopped';
  };
  return {
    name,
    phase: phaseOf(state),
    cause: ending?.cause,
    startedAt,
    waves: state.waves.map((wave) => {
      const waveState = stateOf(wave);
      const bakedMs = wave.isBaked ? wave.bakeMs : waveState === 'baking' ? bakedMsOf(state) : 0;
      return { name: wave.name, state: waveState, bakeMs: wave.bakeMs, bakedMs, approval: wave.approval };
    }),
    targets: state.targets.map((target) => progressOfTarget(state, target)),
    warnings,
  };
}

function progressOfTarget(rollout: RolloutState, target: Target): TargetProgress {
  const { name, wave, release, taskQueue, state, reason, revision, undo, mayHaveChanged } = target;
  // An earlier Rollout may have brought it the same change, which this one does not take back.
  const isLeft = rollout.ending?.undoes && mayHaveChanged === false;
  return {
    name,
    wave,
    namespace: release.namespace,
    taskQueue,
    state,
    reason,
    workflowId: state === 'deploying' ? `${idPrefixOf(rollout, target)}deploy` : undefined,
    revision,
    undo: isLeft ? { state: 'not-needed', reason: `it had this change already, as revision ${revision}` } : undo,
  };
}

function phaseOf({ ending, isOver, isValidated, isPaused }: RolloutState): RolloutProgress['phase'] {
  if (isOver) return ending?.outcome ?? 'succeeded';
  if (ending?.undoes) return 'rolling-back';
  if (!isValidated) return 'validating';
  return isPaused ? 'paused' : 'running';
}

/** The run's page in Temporal's UI, in Markdown. Of many targets, it lists those that need attention. */
export function detailsOf({ name, phase, cause, waves, targets }: RolloutProgress): string {
  const isQuiet = ({ state, reason, undo }: (typeof targets)[number]): boolean =>
    undo ? undo.state === 'rolled-back' : state !== 'deploying' && !reason;
  const shown = targets.length > MOST_TARGETS_DETAILED ? targets.filter((target) => !isQuiet(target)) : targets;
  const listed = shown.slice(0, MOST_TARGETS_DETAILED);
  const row = (subject: string, state: string, detail: string): string =>
    `| ${subject} | ${state} | ${detail && code(truncated(detail, LONGEST_DETAIL)).replaceAll('|', '\\|')} |`;
  const rows = waves.flatMap((wave) => {
    const own = targets.filter((target) => target.wave === wave.name);
    const ready = own.filter(({ state, undo }) => state === 'ready' && !undo).length;
    return [
      row(`**${code(wave.name)}**`, `**${wave.state}**, ${ready} of ${own.length} ready`, describeWave(wave, name)),
      ...listed
        .filter((target) => target.wave === wave.name)
        .map((target) => row(code(target.name), describeTarget(target).state, describeTarget(target).detail)),
    ];
  });
  const title = `Rollout ${code(name)}: **${phase}**${cause ? `, ${code(cause)}` : ''}`;
  return [title, '', '| Wave or target | State | Detail |', '| --- | --- | --- |', ...rows].join('\n');
}

import { workflowInfo } from '@temporalio/workflow';
import { code, codeBlock, describeParams, truncated } from '../../protocol/text.js';
import { originOf, pageOf, quoted } from '../../workflows/details.js';
import { startNotification } from '../../workflows/notify.js';
import type { RolloutProgress, TargetProgress, WaveProgress } from '../protocol.js';
import { approveWaveCommand, describeEnd, describeReviews, describeTarget, describeWave, isOpen } from '../text.js';

const MOST_TARGETS_DETAILED = 60;
const LONGEST = { detail: 600, review: 6000 };

export function notify(about: 'approval' | 'hold' | 'end', progress: RolloutProgress): Promise<void> {
  const [headline = '', ...details] = { end: describeEnd, hold: holdsIn, approval: approvalIn }[about](progress);
  const { workflowId, runId } = workflowInfo();
  return startNotification({ release: { name: progress.name }, run: { workflowId, runId }, headline, details });
}

function approvalIn(progress: RolloutProgress): string[] {
  const wave = progress.waves.find(({ state }) => state === 'approval');
  if (!wave) return [`Rollout ${progress.name} has asked for an approval, and no longer waits for it.`];
  return [
    `Rollout ${progress.name}: wave ${wave.name} waits for approval.`,
    describeWave(wave, progress),
    ...describeReviews(progress, wave),
  ];
}

function holdsIn(progress: RolloutProgress): string[] {
  const held = progress.targets.filter(({ state }) => state === 'held').slice(0, 10);
  return [
    `Rollout ${progress.name} holds back from targets that others have deployed to.`,
    ...held.map((target) => `${target.name}: ${describeTarget(target, progress).detail}`),
  ];
}

/** The run's page in Temporal's UI, in Markdown. */
export function detailsOf(progress: RolloutProgress, ignoredSignal?: string): string {
  const { name, phase, cause, dryRun, params = {}, waves } = progress;
  const state = dryRun && phase === 'succeeded' ? 'nothing was written' : phase;
  // A workflow that is terminated cannot say so.
  const asOf = isOpen(progress) ? `, as of ${new Date().toISOString().replace(/\.\d+Z$/, 'Z')}` : '';
  const reviewed = waves.filter((wave) => dryRun ?? wave.state === 'approval');
  return [
    `**${dryRun ? 'Dry run of ' : ''}Rollout ${code(name)}: ${state}**${asOf}${cause ? `: ${quoted(cause)}` : ''}`,
    [originOf(progress), Object.keys(params).length > 0 && `Parameters: ${quoted(describeParams(params))}`]
      .filter(Boolean)
      .join(' '),
    ignoredSignal && `**A signal was ignored:** ${quoted(ignoredSignal)}`,
    !isOpen(progress) && !dryRun && codeBlock(describeEnd(progress).slice(1).join('\n') || 'Nothing was changed.'),
    ...reviewed.slice(0, 10).map((wave) => reviewOf(progress, wave)),
    !dryRun && tableOf(progress),
    isOpen(progress) &&
      !dryRun &&
      `If this run is terminated, these details stay as they are, and its janitor stops the targets' runs. ${code(`falsework status rollout/${name}`)} says how it stands.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function reviewOf(progress: RolloutProgress, wave: WaveProgress): string {
  const changes = codeBlock(truncated(describeReviews(progress, wave).join('\n'), LONGEST.review));
  if (progress.dryRun) return `#### Wave ${code(wave.name)} would change\n\n${changes}`;
  const answer = JSON.stringify({ wave: wave.name, revision: progress.digest, by: 'your name' });
  return [
    `#### Wave ${code(wave.name)} waits for approval`,
    changes,
    `To approve it, send the update \`approve\` with ${code(answer)}, or run ${code(approveWaveCommand(progress, wave.name))}.`,
  ].join('\n\n');
}

/** Of many targets, it lists those that need attention. */
function tableOf(progress: RolloutProgress): string {
  const { waves, targets } = progress;
  const isQuiet = ({ state, reason, undo }: TargetProgress): boolean =>
    undo ? undo.state === 'rolled-back' : state !== 'deploying' && !reason;
  const listed = (
    targets.length > MOST_TARGETS_DETAILED ? targets.filter((target) => !isQuiet(target)) : targets
  ).slice(0, MOST_TARGETS_DETAILED);
  const row = (subject: string, state: string, detail: string): string =>
    `| ${subject} | ${state} | ${detail && code(truncated(detail, LONGEST.detail)).replaceAll('|', '\\|')} |`;
  const rowOf = (target: TargetProgress): string => {
    const [{ name, workflowId }, { state, detail }] = [target, describeTarget(target, progress)];
    return row(
      code(name),
      workflowId ? `[${state}](${pageOf({ namespace: workflowInfo().namespace, workflowId })})` : state,
      detail,
    );
  };
  const rows = waves.flatMap((wave) => {
    const own = targets.filter((target) => target.wave === wave.name);
    const ready = own.filter(({ state, undo }) => state === 'ready' && !undo).length;
    return [
      row(`**${code(wave.name)}**`, `**${wave.state}**, ${ready} of ${own.length} ready`, describeWave(wave, progress)),
      ...listed.filter((target) => target.wave === wave.name).map(rowOf),
    ];
  });
  return ['| Wave or target | State | Detail |', '| --- | --- | --- |', ...rows].join('\n');
}

import { formatProblem, type Problem } from '../protocol/problems.js';
import { count, describeParams, formatDuration, listSome, shortCommit } from '../protocol/text.js';
import type { Survey } from './contract.js';
import type { RolloutProgress, RolloutRef, Steering, TargetProgress, WaveProgress } from './protocol.js';

// A Rollout in words, for the terminal, Temporal's UI and notifications.

type Named = Pick<RolloutProgress, 'name' | 'digest'>;

export function describeTarget(target: TargetProgress, rollout: Named): { state: string; detail: string } {
  const { name, wave, state, reason, revision, undo } = target;
  if (state === 'held') {
    const skip = `falsework skip rollout/${rollout.name} ${name}`;
    return { state, detail: `${reason}; run: ${approveWaveCommand(rollout, wave)} --overwrite, or: ${skip}` };
  }
  if (!undo) return { state, detail: reason ?? (revision ? `revision ${revision}` : '') };
  const undone = {
    running: ['rolling back', undo.reason],
    'rolled-back': [
      'rolled back',
      [`to revision ${undo.to}, as revision ${undo.revision}`, undo.reason].filter(Boolean).join('; '),
    ],
    'not-needed': ['unchanged', undo.reason],
    'first-install': ['removed', ['it was a first install', undo.reason].filter(Boolean).join('; ')],
    'deployed-since': ['left alone', undo.reason],
    failed: ['not rolled back', undo.reason],
  }[undo.state];
  const failure = state === 'failed' && reason !== undo.reason && `its deploy had failed: ${reason}`;
  return { state: undone[0] ?? '', detail: [undone[1], failure].filter(Boolean).join('; ') };
}

export function describeWave({ name, state, bakeMs, bakedMs, approval }: WaveProgress, rollout: Named): string {
  if (state === 'approval') return `run: ${approveWaveCommand(rollout, name)}`;
  if (state === 'baking') return `healthy for ${formatDuration(bakedMs)} of ${formatDuration(bakeMs)}`;
  return approval ? `approved${approval.by ? ` by ${approval.by}` : ''}` : '';
}

export function approveWaveCommand({ name, digest }: Named, wave: string): string {
  return `falsework approve rollout/${name} ${wave}${digest ? ` --revision ${digest}` : ''}`;
}

/** What whoever approves a wave is to know: the commit, and for each group of targets its parameters and changes. */
export function describeReviews({ commit }: RolloutProgress, { reviews = [] }: WaveProgress): string[] {
  const groups = reviews.flatMap(({ targets, params, changes }) => [
    `${count(targets.length, 'target')}: ${listSome(targets, 10)}`,
    ...(Object.keys(params).length > 0 ? [`  parameters: ${describeParams(params)}`] : []),
    ...(changes.length > 0 ? changes : ['nothing would change']).map((line) => `  ${line}`),
  ]);
  return [...(commit ? [`commit ${commit}`] : []), ...groups];
}

/** How a Rollout ended, a line for each state in which it left targets, and what can be done about that. */
export function describeEnd(progress: RolloutProgress): string[] {
  const { name, phase, cause, targets, dryRun, hadNoTurn } = progress;
  if (dryRun && phase === 'succeeded') return [`Dry run of Rollout ${name}: nothing was written.`];
  const outcome = phase === 'succeeded' || phase === 'failed' ? phase : `was ${phase}`;
  const byState = new Map<string, string[]>();
  for (const target of phase === 'refused' ? [] : targets) {
    const standing = hadNoTurn ? 'untouched, since it had no turn' : standingOf(target, progress);
    byState.set(standing, [...(byState.get(standing) ?? []), target.name]);
  }
  return [
    `${dryRun ? 'Dry run of ' : ''}Rollout ${name} ${outcome}${cause ? `: ${cause}` : '.'}`,
    ...[...byState].map(([standing, names]) => `${standing}: ${listSome(names, 20)}`),
    ...waysOn(progress),
  ];
}

/** Which version a target runs. */
function standingOf(target: TargetProgress, progress: RolloutProgress): string {
  const { state, undo, before, workflowId } = target;
  if (undo) return describeTarget(target, progress).state;
  if (state === 'ready') return `on this version${progress.commit ? ` (${shortCommit(progress.commit)})` : ''}, ready`;
  if (state === 'cancelled' || workflowId) return `partly on this version, ${state}`;
  if (state === 'failed' || state === 'skipped') return state;
  if (state === 'held') return 'as someone else has left it, held';
  return `${before ? 'on the version before' : 'not installed'}${before?.commit ? ` (${shortCommit(before.commit)})` : ''}, ${state}`;
}

export function waysOn(progress: RolloutProgress): string[] {
  const { phase, targets, dryRun, steering } = progress;
  if (targets.some(({ undo }) => undo?.state === 'failed'))
    return [`To try the undo again, with any flag that a target asks for: ${commandFor('rollback', progress)}`];
  const isUntouched = targets.every(({ state, undo }) => (undo ? undo.state === 'not-needed' : state === 'pending'));
  if (phase === 'cancelled' && isUntouched && steering?.some(({ command }) => command === 'undo')) {
    const further = targets.some(({ before }) => before)
      ? ` To undo the one before: ${commandFor('rollback', progress)}`
      : '';
    return [`It had changed nothing, so nothing was undone.${further}`];
  }
  const isMixed = ['cancelled', 'terminated', 'failed'].includes(phase) && !targets.some(({ undo }) => undo);
  const hasBegun = targets.some(({ state }) => state !== 'pending');
  return isMixed && hasBegun && !dryRun ? [howToGoOn(progress)] : [];
}

export function howToGoOn(rollout: RolloutRef): string {
  return `To go on, start it again. To go back: ${commandFor('rollback', rollout)}`;
}

export function commandFor(verb: 'cancel' | 'rollback', rollout: RolloutRef): string {
  return ['falsework', ...argumentsFor(verb, rollout)].join(' ');
}

/** Without the namespace, these could reach another team's Rollout. */
export function argumentsFor(verb: 'cancel' | 'rollback', { name, namespace }: RolloutRef): string[] {
  return [verb, `rollout/${name}`, ...(namespace ? ['-n', namespace] : [])];
}

export function isOpen({ phase }: RolloutProgress): boolean {
  return ['validating', 'queued', 'running', 'paused', 'rolling-back'].includes(phase);
}

/** Each problem once, with the names of the targets that have it. */
export function byTargets(found: [target: string, Problem[]][]): Problem[] {
  const groups = new Map<string, { problem: Problem; names: string[] }>();
  for (const [name, problems] of found) {
    for (const problem of problems) {
      const { names = [] } = groups.get(formatProblem(problem)) ?? {};
      groups.set(formatProblem(problem), { problem, names: [...names, name] });
    }
  }
  return [...groups.values()].map(({ problem, names }) => forTargets(problem, names));
}

export function forTargets(problem: Problem, names: string[]): Problem {
  return names.length > 0 ? { ...problem, message: `${problem.message} (for ${listSome(names, 20)})` } : problem;
}

export function withoutTargets(problem: Problem): Problem {
  return { ...problem, message: problem.message.replace(/ \(for [^()]*\)$/, '') };
}

/** So that those which differ only in their object's namespace are one, and a wide Rollout buries no other under them. */
export function inAnyNamespace(warnings: Problem[], namespace: string): Problem[] {
  return warnings.map(({ message, ...place }) => ({
    ...place,
    message: message.replace(/^\S+ [^\s:]+/, (object) => withoutNamespace(object, namespace)),
  }));
}

export function whatHappened({ present }: Pick<Survey, 'present'>): string {
  if (!present) return 'the release has been destroyed';
  return `revision ${present.revision} has been deployed${present.by ? ` by ${present.by}` : ''}`;
}

/** The name goes only where it stands for the namespace, since a value may be called the same. */
export function withoutNamespace(object: string, namespace: string): string {
  return object === `Namespace ${namespace}` ? 'Namespace' : object.replace(` ${namespace}/`, ' ');
}

export function describeSteering({ command, target, by, comment, at }: Steering): string {
  const done = { pause: 'Paused', resume: 'Resumed', skip: `Skipped ${target}`, undo: 'Told to undo' }[command];
  return `${done}${by ? ` by ${by}` : ''} at ${at}${comment ? `: ${comment}` : ''}`;
}

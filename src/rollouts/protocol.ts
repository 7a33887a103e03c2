import { isMapping } from '../protocol/objects.js';
import type { DeployOptions } from '../protocol/options.js';
import { formatProblem, type Problem } from '../protocol/problems.js';
import type { Tally } from '../protocol/progress.js';
import { formatDuration, listSome } from '../protocol/text.js';
import type { ReleaseRef } from '../protocol/workflows.js';

/** Each is both a signal and an update. An update can refuse, and replies. */
export const ROLLOUT_COMMANDS = ['approve', 'pause', 'resume', 'skip', 'undo'] as const;
export type RolloutCommand = (typeof ROLLOUT_COMMANDS)[number];

/** Temporal runs one workflow of an ID at a time, so two Rollouts of a name never interleave. */
export function rolloutId(name: string): string {
  return `rollout.${name}`;
}

export interface TargetProgress {
  name: string;
  wave: string;
  namespace: string;
  taskQueue: string;
  state: 'pending' | 'deploying' | 'ready' | 'failed' | 'skipped' | 'cancelled';
  /** Why it waits, is in doubt, or failed. */
  reason?: string;
  /** Of its deploy, while that runs. */
  workflowId?: string;
  /** The revision that this Rollout made, or found unchanged. */
  revision?: number;
  undo?: {
    state: 'running' | 'rolled-back' | 'not-needed' | 'first-install' | 'deployed-since' | 'failed';
    /** The revision that it went back to, and the one that it is at now. */
    to?: number;
    revision?: number;
    reason?: string;
  };
}

export interface WaveProgress {
  name: string;
  state: 'pending' | 'approval' | 'deploying' | 'baking' | 'done' | 'stopped';
  bakeMs: number;
  /** For how long every target done so far has been seen to be healthy. */
  bakedMs: number;
  approval?: { by?: string; comment?: string; at: string };
}

/** The answer to the `progress` query, and the result of a Rollout. */
export interface RolloutProgress {
  name: string;
  phase: 'validating' | 'running' | 'paused' | 'rolling-back' | 'succeeded' | 'failed' | 'cancelled';
  /** Why it stopped. */
  cause?: string;
  startedAt: number;
  waves: WaveProgress[];
  targets: TargetProgress[];
  warnings: Problem[];
}

/** A Rollout failed or was cancelled. `progress` says where each target stands. */
export class RolloutFailed extends Error {
  override readonly name = 'RolloutFailed';

  constructor(readonly progress: RolloutProgress) {
    super(describeEnd(progress).join('\n  '));
  }
}

/** Finds a Rollout's failure in the chain of causes that Temporal wraps around it. */
export function rolloutFailureIn(error: unknown): RolloutFailed | undefined {
  if (typeof error !== 'object' || error === null) return undefined;
  const { type, details, cause } = error as { type?: string; details?: unknown[]; cause?: unknown };
  return type === 'RolloutFailed' ? new RolloutFailed(details?.[0] as RolloutProgress) : rolloutFailureIn(cause);
}

/** Where a target stands, in words. */
export function describeTarget({ state, reason, revision, undo }: TargetProgress): { state: string; detail: string } {
  if (!undo) return { state, detail: reason ?? (revision ? `revision ${revision}` : '') };
  const undone = {
    running: ['rolling back', undo.reason],
    'rolled-back': ['rolled back', `to revision ${undo.to}, as revision ${undo.revision}`],
    'not-needed': ['unchanged', undo.reason],
    'first-install': ['left in place', 'a first install has no revision to go back to'],
    'deployed-since': ['left alone', undo.reason],
    failed: ['not rolled back', undo.reason],
  }[undo.state];
  const failure = state === 'failed' && reason !== undo.reason && `it failed: ${reason}`;
  return { state: undone[0] ?? '', detail: [undone[1], failure].filter(Boolean).join('; ') };
}

export function describeWave({ name, state, bakeMs, bakedMs, approval }: WaveProgress, rollout: string): string {
  if (state === 'approval') return `run: falsework approve rollout/${rollout} ${name}`;
  if (state === 'baking') return `healthy for ${formatDuration(bakedMs)} of ${formatDuration(bakeMs)}`;
  return approval ? `approved${approval.by ? ` by ${approval.by}` : ''}` : '';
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
  return [...groups.values()].map(({ problem, names }) => ({
    ...problem,
    message: `${problem.message} (for ${listSome(names)})`,
  }));
}

/** How a Rollout ended, and then a line for each state in which it left targets. */
export function describeEnd({ name, phase, cause, targets }: RolloutProgress): string[] {
  const byState = new Map<string, string[]>();
  for (const target of targets) {
    const { state } = describeTarget(target);
    byState.set(state, [...(byState.get(state) ?? []), target.name]);
  }
  const lines = [...byState].map(([state, names]) => `${state}: ${listSome(names, 20)}`);
  const outcome = { succeeded: 'succeeded.', cancelled: 'was cancelled.' }[phase as string] ?? `failed: ${cause}`;
  return [`Rollout ${name} ${outcome}`, ...lines];
}

// The types below are in workflow histories. Their fields keep their names, and new ones must be optional.

export interface TargetRequest {
  name: string;
  wave: string;
  release: ReleaseRef;
  taskQueue: string;
  options: DeployOptions;
  /** Takes the place of the Rollout's source. */
  input?: object;
  /** Why the client could not give it an input. */
  unavailable?: string;
}

export interface WaveRequest {
  name: string;
  needsApproval: boolean;
  maxParallel: number;
  maxFailures: number;
  bakeMs: number;
}

/** A `rollout` workflow's arguments, validated. */
export interface RolloutRequest {
  name: string;
  source?: object;
  targets: TargetRequest[];
  waves: WaveRequest[];
  onFailure: 'rollback' | 'stop';
  isDryRun: boolean;
  /** Whether the worker has a webhook. */
  notifies?: boolean;
}

/** A target, as its own cluster's worker is told of it. */
export interface TargetRef extends Pick<TargetRequest, 'release' | 'options' | 'input'> {
  /** How the IDs of the workflows that this Rollout runs for it begin. */
  idPrefix: string;
  revision?: number;
  tallies?: Record<string, Tally>;
}

/** What an activity gives for a target whose cluster or worker did not answer. */
export interface Unreachable {
  unreachable: string;
}

export interface Validation {
  problems: Problem[];
  warnings: Problem[];
  /** The revision that the target had, or 0. */
  revision?: number;
}

export interface TargetHealth {
  /** `unready` and `drifted` are tolerated for `graceMs`, and `doubtful` until a check has used up its failures. */
  state: 'healthy' | 'doubtful' | 'unready' | 'drifted' | 'failed';
  reason?: string;
  graceMs?: number;
  tallies?: Record<string, Tally>;
  /** How often its most frequent check is to be measured. */
  everyMs?: number;
}

/** How a target is to be undone: by a rollback from the present revision, or not at all. */
export type UndoDecision = { from: number; to: number } | NonNullable<TargetProgress['undo']>;

export function isUnreachable(answer: unknown): answer is Unreachable {
  return isMapping(answer) && typeof answer.unreachable === 'string';
}

/** What a target's deploy is given: its own input or the Rollout's source, as a release named after the Rollout. */
export function inputFor({ input, release }: Pick<TargetRef, 'input' | 'release'>, source: object | undefined): object {
  const resource: { metadata?: object } = input ?? source ?? {};
  return { ...resource, metadata: { ...resource.metadata, ...release } };
}

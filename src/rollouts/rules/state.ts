import type { Surroundings } from '../../activities/index.js';
import type { DeployOptions } from '../../protocol/options.js';
import type { Problem } from '../../protocol/problems.js';
import { toMilliseconds, truncated } from '../../protocol/text.js';
import { DEFAULT_TIMEOUT, type StoredInput, type Verb } from '../../protocol/workflows.js';
import type {
  Question,
  RolloutRequest,
  TargetHealth,
  TargetRef,
  TargetRequest,
  UndoPlan,
  WaveRequest,
} from '../contract.js';
import {
  rolloutLabel,
  type Review,
  type RolloutOutcome,
  type Steering,
  type TargetProgress,
  type UndoRequest,
  type WaveProgress,
} from '../protocol.js';

/** Of the state, and of the histories that the workflow can replay. `upgrade.ts` reads those of 0.2.0. */
export const ROLLOUT_FORMAT = 2;

/** A workflow that the Rollout has started for a target. */
export interface Run {
  /** Tells its events from those of an earlier one. */
  id: number;
  verb: Verb;
  /** When it began, or was cancelled. The longer ago, the less often it is asked about. */
  since: number;
  askedAt?: number;
  hasStarted?: true;
  /** An earlier run of the Rollout started it, so only asking tells when it ends. */
  isInherited?: true;
  /** It was there before the Rollout asked for it, as after a reset. */
  wasFound?: true;
  isCancelled?: true;
}

/** What the looks at a finished target have found. */
export interface Watch extends Pick<TargetHealth, 'tallies' | 'everyMs' | 'restarts'> {
  /** When the last look began. Absent if the next is due at once. */
  at?: number;
  /** For how long it has been seen to be healthy during this bake. */
  healthyMs: number;
  /** Why the last look did not find it healthy, and since when that has been so. */
  doubt?: { kind: string; since: number };
  /** The last look was thorough, and found it healthy. */
  isConfirmed?: boolean;
}

export interface Target
  extends TargetRequest, Pick<TargetProgress, 'state' | 'reason' | 'revision' | 'before' | 'checks' | 'undo'> {
  /** The question that is out. An answer to any other is stale. */
  asking?: { id: number; question: Question; at: number; creditMs?: number; isLast?: boolean };
  /** Set while its cluster or worker does not answer. `forMs` counts only time in which the Rollout asked. */
  lost?: { at: number; forMs: number };

  /** When it was last surveyed, or found unreachable. Absent if that is too long ago to approve by. */
  surveyedAt?: number;
  /** The ID of the cluster that its worker is on. */
  cluster?: string;
  /** The digest of what the Rollout may deploy over, and of what the last survey found. */
  base?: string;
  seen?: string;
  /** Someone has said to deploy over whatever the next survey finds. */
  mayOverwrite?: boolean;
  /** The last survey found no problem. */
  isValid?: boolean;
  /** It waits for this to end. `at` is when that was first seen. */
  frozen?: { namespace: string; at: number };
  /** Unknown until a survey has found it valid. */
  wouldChange?: boolean;
  /** An index into the Rollout's reviews. */
  review?: number;
  /** For how long what it holds has baked before. */
  bakedMs?: number;

  run?: Run;
  /** How many runs have ended that were to be tried again. */
  retries?: number;
  /** The last survey found what an earlier run of this Rollout had deployed. */
  isOwn?: boolean;
  /** A deploy was started, and has not been seen to leave it as it was. */
  mayHaveChanged?: boolean;
  /** What it held, if the deploy changed nothing. Otherwise its record says what the Rollout deployed. */
  digest?: string;
  /** Set while it is ready, and watched. */
  watch?: Watch;

  undoPlan?: UndoPlan;
  /** The undo has done with it, in whatever way. */
  isUndone?: true;

  /** What its record is yet to be told: a bake that it has passed, and a stored input that the end makes spent. */
  bakeToRecord?: number;
  storedInput?: string;
}

export interface Wave extends WaveRequest, Pick<WaveProgress, 'approval'> {
  /** The team has been notified that it waits for approval. */
  hasAsked?: true;
  hasBegun?: true;
  /** When one of its deploys last began or ended. */
  movedAt?: number;
  bake?: 'running' | 'passed';
}

export interface Ending extends UndoRequest {
  outcome: RolloutOutcome;
  cause?: string;
  undoes?: boolean;
}

/** A problem or a warning, and the targets that have it. */
export interface Finding {
  problem: Problem;
  /** By index, since a thousand names for each would not fit a payload. */
  targets: number[];
}

/** All that a Rollout knows. It is plain JSON, since it is handed on when the workflow continues as new. */
export interface RolloutState extends RolloutRequest {
  format: typeof ROLLOUT_FORMAT;
  targets: Target[];
  waves: Wave[];
  /** Tells this Rollout's workflows, and so its revisions, from those of others with its name. */
  tag: string;
  startedAt: number;
  surroundings: Partial<Surroundings>;
  /** The last ID that a question or a run was given. */
  lastId: number;
  reviews: Review[];
  problems: Finding[];
  warnings: Finding[];
  isValidated?: boolean;
  /** Another Rollout of its name runs, so it goes no further than its validation. */
  isQueued?: boolean;
  isPaused?: boolean;
  steering?: Steering[];
  /** After an approval or a pause, what was seen before it is too old to go on. */
  needsFreshLook?: boolean;
  ending?: Ending;
  /** Some target could not be told of the end, which is then left to the janitor. */
  isUntidy?: true;
  isOver?: true;
}

export function initialState(
  request: RolloutRequest,
  origin: Pick<RolloutState, 'tag' | 'startedAt' | 'surroundings'>,
): RolloutState {
  const targets = request.targets.map((target): Target => {
    const { kind, digest } = (target.input ?? {}) as Partial<StoredInput>;
    return {
      ...target,
      state: 'pending',
      storedInput: kind === 'StoredInput' && !request.isDryRun ? digest : undefined,
    };
  });
  return { ...request, ...origin, format: ROLLOUT_FORMAT, targets, lastId: 0, reviews: [], problems: [], warnings: [] };
}

/** The start of a run's ID is its time, and the end is random. */
export function tagOf(firstRunId: string): string {
  return firstRunId.slice(-12);
}

export function targetsOf({ targets }: RolloutState, { name }: Wave): Target[] {
  return targets.filter(({ wave }) => wave === name);
}

export function waveOf({ waves }: RolloutState, target: Target): Wave {
  return waves.find(({ name }) => name === target.wave) as Wave;
}

/** Whether the Rollout has yet to deploy to it. */
export function isWaiting({ state }: Target): boolean {
  return state === 'pending' || state === 'held';
}

/** Whether the Rollout is sure to have made a revision there. */
export function hasDeployed({ mayHaveChanged, revision }: Target): boolean {
  return mayHaveChanged === true && revision !== undefined;
}

/** The options of a target's deploy. Another run that holds the release is waited for, and then seen to have changed it. */
export function optionsOf(state: RolloutState, target: Target): DeployOptions {
  const options = { ...state.options, ...target.options };
  return { ifBusy: 'wait', ...options, cluster: options.cluster ?? target.cluster, partOf: rolloutLabel(state.name) };
}

export function targetRefOf(state: RolloutState, target: Target): TargetRef {
  const { serviceAccount, cluster } = optionsOf(state, target);
  return { release: target.release, idPrefix: idPrefixFor(state, target), serviceAccount, cluster };
}

/** It starts as the IDs of the release's other runs do, so that `status` and `cancel` find these too. */
export function idPrefixFor({ tag }: RolloutState, { name, release }: Target): string {
  return `${release.namespace}.${release.name}.rollout.${tag}.${name}:`;
}

export function workflowIdFor(state: RolloutState, target: Target, { verb }: Pick<Run, 'verb'>): string {
  return idPrefixFor(state, target) + verb;
}

export function timeoutOf(state: RolloutState, target: Target): number {
  return toMilliseconds(target.options.timeout ?? state.options.timeout ?? DEFAULT_TIMEOUT);
}

/** Starting a target takes the workflow some 5 ms, and a workflow task has 4 s on a worker that may be busy. */
const MOST_IN_FLIGHT = 100;

export function parallelismOf({ maxParallel }: Wave): number {
  return Math.min(maxParallel, MOST_IN_FLIGHT);
}

/** Every target may have one, and all must fit a payload. */
const LONGEST_REASON = 400;

export function asReason(text: string): string {
  const [first = '', second] = text.split('\n');
  const line = second ? `${first}${/[.:]$/.test(first) ? '' : ';'} ${second}` : first;
  return truncated(line.replace(/\s+/g, ' '), LONGEST_REASON);
}

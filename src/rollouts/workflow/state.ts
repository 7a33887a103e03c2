import type { Tally } from '../../protocol/progress.js';
import type { Problem } from '../../protocol/problems.js';
import type { RolloutRequest, TargetProgress, TargetRequest, WaveProgress, WaveRequest } from '../protocol.js';
import { toMilliseconds, truncated } from '../../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../../protocol/workflows.js';

export interface Target extends TargetRequest, Pick<TargetProgress, 'state' | 'reason' | 'revision' | 'undo'> {
  /** It has been validated and pinned. One that was unreachable at the start is not, until its wave. */
  isPrepared?: true;
  /** The revision that it had when it was validated. */
  validatedRevision?: number;
  /** A deploy was started that may have changed it. */
  mayHaveChanged?: boolean;
  /** Its timeout has passed once, so an undo does not wait that long again. */
  wasUnreachable?: true;
  /** Why the last look did not find it healthy, and since when that has been so. */
  doubt?: { kind: string; since: number };
  /** For how long it has been seen to be healthy during this bake. */
  healthyMs?: number;
  tallies?: Record<string, Tally>;
  everyMs?: number;
}

export interface Wave extends WaveRequest, Pick<WaveProgress, 'approval'> {
  isBaked?: true;
  /** The team has been notified that it waits for approval. */
  hasAsked?: true;
}

/** All that a Rollout knows. It is plain JSON, since it is handed on when the workflow continues as new. */
export interface RolloutState extends RolloutRequest {
  targets: Target[];
  waves: Wave[];
  /** Tells this Rollout's child workflows from those of others with its name. */
  tag: string;
  startedAt: number;
  isValidated?: true;
  isPaused?: boolean;
  /** After an approval or a pause, what was seen before it is too old to go on. */
  needsFreshLook?: boolean;
  /** When the last look at the finished targets began. Absent if the next is due at once. */
  lookedAt?: number;
  ending?: { outcome: 'failed' | 'cancelled'; cause?: string; undoes: boolean };
  isOver?: true;
  warnings: Problem[];
}

/** Every target may have one, and all must fit a payload. */
const LONGEST_REASON = 400;

export function initialState(request: RolloutRequest, tag: string, startedAt: number): RolloutState {
  const targets = request.targets.map((target): Target => ({ ...target, state: 'pending' }));
  return { ...request, targets, tag, startedAt, warnings: [] };
}

export function targetsOf({ targets }: RolloutState, { name }: Wave): Target[] {
  return targets.filter(({ wave }) => wave === name);
}

/** The targets that are done so far, and are watched. */
export function readyTargets({ targets }: RolloutState): Target[] {
  return targets.filter(({ state }) => state === 'ready');
}

/** It starts as the IDs of the release's other runs do, so that `status` and `cancel` find these too. */
export function idPrefixOf({ tag }: RolloutState, { name, release }: Target): string {
  return `${release.namespace}.${release.name}.rollout.${tag}.${name}:`;
}

export function timeoutOf({ options }: Target): number {
  return toMilliseconds(options.timeout ?? DEFAULT_TIMEOUT);
}

export function asReason(text: string): string {
  const [first = '', second] = text.split('\n');
  const line = second ? `${first}${/[.:]$/.test(first) ? '' : ';'} ${second}` : first;
  return truncated(line.replace(/\s+/g, ' '), LONGEST_REASON);
}

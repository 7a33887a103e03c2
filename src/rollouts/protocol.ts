import type { Approval } from '../protocol/approvals.js';
import type { Authorship } from '../protocol/options.js';
import type { Problem } from '../protocol/problems.js';
import { describeEnd } from './text.js';

/** Each is both a signal and an update. An update can refuse, and replies. */
export const ROLLOUT_COMMANDS = ['approve', 'pause', 'resume', 'skip', 'undo'] as const;
export type RolloutCommand = (typeof ROLLOUT_COMMANDS)[number];

/** How a newer Rollout asks the one that runs to make way. It takes the newer one's workflow ID. */
export const SUPERSEDE_SIGNAL = 'supersede';

/** Temporal runs one workflow of an ID at a time, so two Rollouts of a name never interleave. */
export function rolloutId(name: string): string {
  return `rollout.${name}`;
}

/** How the IDs begin of the Rollouts that wait for their turn. */
export function queuedIdPrefix(name: string): string {
  return `${rolloutId(name)}:queued.`;
}

export function nameInId(workflowId: string): string {
  return workflowId.slice(rolloutId('').length).replace(/:.*/, '');
}

/** How commands and histories name a Rollout. */
export function rolloutLabel(name: string): string {
  return `rollout/${name}`;
}

export interface WaveApprovalRequest {
  /** Without it, the wave that is waiting now. */
  wave?: string;
  /** A Rollout with any other `digest` refuses the approval. */
  revision?: string;
  /** Deploys over what others have deployed to the wave's targets since the Rollout began. */
  overwrite?: boolean;
  by?: string;
  comment?: string;
}

export interface UndoRequest {
  by?: string;
  comment?: string;
  /** The reason for rolling back without asking the targets' gates. */
  skipGates?: string;
  /** Lets members that return start empty, where removed ones have left their claims. */
  deleteClaims?: boolean;
  /** These are as for the rollback of a release. */
  adopt?: boolean;
  unfix?: string[];
}

export interface CheckProgress {
  /** `STEP/CHECK` */
  name: string;
  /** The condition that it must meet. */
  pass?: string;
  /** The numbers that this compares a measurement's value with. */
  limits?: number[];
  /** The latest, oldest first. `value` is a series' value, or a response's status. */
  measurements: { at: number; passed: boolean; value?: number }[];
}

export interface UndoProgress {
  state: 'running' | 'rolled-back' | 'not-needed' | 'first-install' | 'deployed-since' | 'failed';
  /** The revision that it went back to, and the one that it is at now. */
  to?: number;
  revision?: number;
  reason?: string;
}

export interface TargetProgress {
  name: string;
  wave: string;
  namespace: string;
  taskQueue: string;
  /** It is `held` if someone has deployed to it since the Rollout began. */
  state: 'pending' | 'held' | 'deploying' | 'ready' | 'failed' | 'skipped' | 'cancelled';
  /** Why it waits, is in doubt, or failed. */
  reason?: string;
  /** Of its deploy or its undo, while that runs. */
  workflowId?: string;
  /** The revision that this Rollout made, or found unchanged. */
  revision?: number;
  /** What it ran before. A first install has none. */
  before?: { revision: number; commit?: string };
  checks?: CheckProgress[];
  undo?: UndoProgress;
}

/** What a deploy would do to a target, with secrets masked and its namespace left out. */
export interface Review {
  params: Record<string, unknown>;
  changes: string[];
}

export interface WaveProgress {
  name: string;
  state: 'pending' | 'approval' | 'deploying' | 'baking' | 'done' | 'stopped';
  bakeMs: number;
  /** For how long every target done so far has been seen to be healthy. */
  bakedMs: number;
  approval?: Omit<Approval, 'step'>;
  /** What it would change, for each group of targets that get the same change. */
  reviews?: (Review & { targets: string[] })[];
}

export interface Steering {
  command: Exclude<RolloutCommand, 'approve'>;
  target?: string;
  by?: string;
  comment?: string;
  at: string;
}

export type RolloutOutcome = 'succeeded' | 'failed' | 'cancelled' | 'superseded' | 'refused' | 'undone';

/** Teams that have picked one name tell their Rollouts apart by namespace. */
export interface RolloutRef {
  name: string;
  namespace?: string;
}

/** The answer to the `progress` query, and the result of a Rollout. */
export interface RolloutProgress extends RolloutRef, Authorship {
  dryRun?: true;
  /** The name of its targets' releases, if that is not its own. */
  release?: string;
  /** The latest commands that people have given it, apart from approvals. */
  steering?: Steering[];
  /** `terminated` is known only to a client. */
  phase: 'validating' | 'queued' | 'running' | 'paused' | 'rolling-back' | RolloutOutcome | 'terminated';
  /** It ended in the queue, so what it knows of its targets is from before the Rollouts ahead of it. */
  hadNoTurn?: true;
  /** Why it stopped. */
  cause?: string;
  /** Names its input, for an approval that is to hold for no other. */
  digest?: string;
  /** Those that most of its targets get. */
  params?: Record<string, unknown>;
  startedAt: number;
  waves: WaveProgress[];
  targets: TargetProgress[];
  warnings: Problem[];
}

/** What an open Rollout is at, and in which wave. */
export interface RolloutStanding {
  state: 'validating' | 'queued' | 'deploying' | 'baking' | 'approval' | 'held' | 'paused' | 'frozen' | 'rolling-back';
  wave?: string;
}

/** What Temporal's list knows of a Rollout, with no worker to ask. */
export interface RolloutMemo extends Authorship {
  /** Absent if 0.2.0 ran it. */
  format?: number;
  /** Of the client's request, so that the same one attaches. */
  digest?: string;
  startedAt?: string;
  /** Of its targets, unless they are many. Another team's Rollout may have the same name. */
  namespaces?: string[];
  params?: Record<string, unknown>;
  /** Such as `3 of 4 targets`. */
  changes?: string;
  approvals?: Approval[];
  /** Set once a queued Rollout has its turn, and goes on under its name's own ID. */
  runsAs?: { workflowId: string; runId: string };
  standing?: RolloutStanding;
  /** While it waits for a person: when its progress last changed. Asking for that again would be billed, and tell nothing. */
  unchangedSince?: number;
  outcome?: RolloutOutcome;
  cause?: string;
  /** It has ended, and left nothing to undo, or to clean up. */
  changedNothing?: boolean;
  isTidy?: boolean;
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

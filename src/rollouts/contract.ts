import { Frozen, runErrorIn, Superseded, type Freeze } from '../protocol/failures.js';
import type { Lineage } from '../protocol/lineage.js';
import type { DeployOptions, RunOptions } from '../protocol/options.js';
import { messageOf, type Problem } from '../protocol/problems.js';
import type { Tally } from '../protocol/progress.js';
import type { DeployResult, ReleaseRef } from '../protocol/workflows.js';
import type { CheckProgress, Review, RolloutRef, TargetProgress, UndoProgress } from './protocol.js';

// These types are in workflow histories. Their fields keep their names, and new ones must be optional.

export interface TargetRequest {
  name: string;
  wave: string;
  release: ReleaseRef;
  taskQueue: string;
  /** They go over the Rollout's. Its parameters are merged already. */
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

export interface Coalescing {
  lineage?: Lineage;
}

/** A `rollout` workflow's argument, validated. */
export interface RolloutRequest {
  name: string;
  /** That of the targets which name none. */
  namespace?: string;
  digest?: string;
  source?: object;
  /** For every target. */
  options: DeployOptions;
  targets: TargetRequest[];
  waves: WaveRequest[];
  onFailure: 'rollback' | 'stop';
  ifBusy?: RunOptions['ifBusy'];
  coalesce?: Coalescing;
  /** The key of a version to take back. Such a Rollout deploys nothing. */
  rollBack?: string;
  isDryRun: boolean;
}

/** The argument of a `rollout` workflow that undoes an earlier one. */
export interface UndoInput {
  undo: { name: string; runId: string };
  options?: Pick<DeployOptions, 'by' | 'note' | 'skipGates' | 'alsoDelete'>;
}

/** A target, as its own cluster's worker is told of it. */
export interface TargetRef extends Pick<RunOptions, 'serviceAccount' | 'cluster'> {
  release: ReleaseRef;
  /** How the IDs begin of the workflows that this Rollout runs for it. */
  idPrefix: string;
}

/** What a Rollout asks of a target's cluster, by the name of the activity: what it gives, and the answer. */
export interface Questions {
  /** What would a deploy do? It also pins the target's stored input. */
  surveyTargets: [SurveyQuery, Survey | { isSame: true }];
  /** How is its run doing? */
  followTargets: [{ workflowId: string }, { end?: RunEnd; reason?: string }];
  watchTargets: [WatchQuery, TargetHealth];
  planUndo: [{ hasDeployed: boolean; rollBack?: string }, UndoPlan | UndoProgress];
  updateRecords: [RecordUpdate, object];
}

export type Question = keyof Questions;
export type QueryOf<Name extends Question> = TargetRef & Questions[Name][0];
export type AnswerOf<Name extends Question> = Questions[Name][1];

/** Targets of one task queue, and so of one cluster. */
export interface Batch<Name extends Question> {
  targets: QueryOf<Name>[];
  /** For a survey: the input of those that have none of their own. */
  source?: object;
}

export type TargetActivities = {
  [Name in Question]: (batch: Batch<Name>) => Promise<(AnswerOf<Name> | Unreachable)[]>;
};

/** The answer for a target whose cluster or worker gave none. */
export interface Unreachable {
  unreachable: string;
}

export interface SurveyQuery {
  input?: object;
  options: DeployOptions;
  /** When the Rollout was started. */
  since: number;
  /** If the release still has this digest, that is all there is to say. */
  unlessAt?: string;
  /** It is not all if this namespace was frozen, and no longer is. */
  frozenIn?: string;
}

export interface Survey {
  /** The cluster's ID, if the worker may read it. */
  cluster?: string;
  /** Of what the release holds. */
  digest: string;
  present?: TargetProgress['before'] & { by?: string };
  /** Someone else has deployed that since the Rollout was started. */
  isNewer?: true;
  /** Whether the Rollout has deployed here, and whether that is still what the release holds. */
  own?: 'present' | 'replaced';
  /** For how long what it holds has baked. */
  bakedMs?: number;
  frozen?: Freeze;
  /** Absent if there are problems. */
  review?: Review;
  problems: Problem[];
  warnings: Problem[];
}

export type RunEnd =
  | { outcome: 'succeeded'; revision?: number; changed?: boolean; kept?: string[]; warnings?: Problem[] }
  | { outcome: 'failed' | 'cancelled' | 'superseded'; reason: string; frozen?: Freeze };

export interface WatchQuery {
  /** What the release held, if the Rollout's deploy had nothing to change. */
  digest?: string;
  hasDeployed: boolean;
  tallies?: Record<string, Tally>;
  /** A gate may open after this look, so it is thorough. */
  isLast: boolean;
  isBaking: boolean;
  /** By pod and container, as of the bake's first look. */
  restarts?: Record<string, number>;
}

export interface TargetHealth extends Pick<WatchQuery, 'digest' | 'tallies' | 'restarts'> {
  /** `unready` and `drifted` are tolerated for `graceMs`, and `doubtful` until a check has used up its failures. */
  state: 'healthy' | 'doubtful' | 'unready' | 'drifted' | 'replaced' | 'failed';
  reason?: string;
  graceMs?: number;
  /** How often its most frequent check is to be measured. */
  everyMs?: number;
  /** With the measurement that this look took, if it took one. */
  checks?: CheckProgress[];
}

/** A rollback `to` a revision or, for a first install, a destroy. */
export interface UndoPlan {
  fromDigest: string;
  to?: number;
}

export interface RecordUpdate {
  /** The Rollout's version has baked for this long. */
  bakedMs?: number;
  digest?: string;
  /** The digest of a stored input that the Rollout no longer needs. */
  spentInput?: string;
}

/** What a Rollout's janitor knows of it. */
export interface WatchedRollout extends RolloutRef {
  workflowId: string;
  runId: string;
  targets: (QueryOf<'updateRecords'> & { taskQueue: string })[];
  notifies?: boolean;
}

/** A Rollout that waits for the ID of its name. */
export interface Queued {
  name: string;
  namespaces: string[];
  startedAt: number;
  supersedes: boolean;
  coalesce?: Coalescing;
}

export function isUnreachable(answer: object): answer is Unreachable {
  return 'unreachable' in answer;
}

/** What a target's deploy is given: its own input or the Rollout's source, as the target's release. */
export function inputFor({ input, release }: Pick<TargetRequest, 'input' | 'release'>, source?: object): object {
  const resource: { metadata?: object } = input ?? source ?? {};
  return { ...resource, metadata: { ...resource.metadata, ...release } };
}

/** How a target's run ended, from its failure as a parent or a client gets it. */
export function runEndOf(error: unknown): RunEnd {
  const known = runErrorIn(error);
  if (known instanceof Frozen) return { outcome: 'failed', reason: known.message, frozen: known.freeze };
  let cause = known ?? error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  const stop = { CancelledFailure: 'cancelled', TerminatedFailure: 'terminated' }[(cause as Error).name];
  if (stop) return { outcome: 'cancelled', reason: `its run was ${stop}` };
  return { outcome: known instanceof Superseded ? 'superseded' : 'failed', reason: messageOf(cause) };
}

export function runEndWith(result: unknown): RunEnd {
  const { revision, changed, kept, warnings } = result as Partial<DeployResult>;
  return {
    outcome: 'succeeded',
    revision,
    changed,
    kept: kept?.slice(0, 10),
    warnings: warnings && firstFindings(warnings),
  };
}

/** Stands for the problems or warnings that a Rollout has no room for. */
export const MORE_FINDINGS: Problem = {
  message: `there is more than a Rollout lists; see the target's own run, or before that "falsework diff --target"`,
};

const MOST_FINDINGS_OF_TARGET = 10;

export function firstFindings(all: Problem[]): Problem[] {
  return all.length > MOST_FINDINGS_OF_TARGET ? [...all.slice(0, MOST_FINDINGS_OF_TARGET), MORE_FINDINGS] : all;
}

import type { RunRef, StepFailure } from '../protocol/failures.js';
import type { Problem } from '../protocol/problems.js';
import type { ChangeList } from '../protocol/progress.js';
import type {
  DeployInput,
  DeployOptions,
  DestroyOptions,
  PlannedStep,
  ReleaseRef,
  RollbackOptions,
  Verb,
} from '../protocol/workflows.js';
import type { Outcome } from '../release/record.js';

// These types are in workflow histories. Their fields keep their names, and new ones must be optional.

export type Options = DeployOptions & RollbackOptions & DestroyOptions;

/** Which release a call is about, and as whom it acts. */
export interface Scope {
  release: ReleaseRef;
  serviceAccount?: string;
}

/** A workflow's arguments, validated. */
export interface RunRequest {
  verb: Verb;
  release: ReleaseRef;
  options: Options;
  /** For a deploy. */
  input?: DeployInput;
  /** Absent if the workflow is the first release's, which runs only the actions that it knew. */
  runsActions?: true;
}

/** Given to every activity of a run that holds its release. Any worker can read the rest from the cluster. */
export interface RunContext extends Scope {
  verb: Verb;
  runId: string;
  revision: number;
  /** The store digest of the Plan. A destroy has one only if there are onDestroy steps to run. */
  plan?: string;
  /** A destroy in a namespace that is being deleted, where no Lease can be made. */
  unlocked?: true;
  keepObjects?: true;
  /** The release's namespace is deleted only if nothing else has moved into it. */
  sparesStrangers?: true;
  /** The steps that a rollback lets replace objects. */
  replacing?: string[];
}

/** One thing that a step does. The workflow schedules it by these fields alone. */
export interface StepAction {
  /** The activity that works until the action is done. */
  activity: string;
  summary: string;
  /** A short attempt that comes first, and is often enough. It is a local activity unless it is large. */
  firstTry?: { activity: string; summary: string; isLarge?: true };
}

export interface StepWork {
  timeoutMs: number;
  /** The prompt, which may be empty. */
  approval?: string;
  /** Absent in the histories of the first release, where the fields below say the same. */
  actions?: StepAction[];
  isHelper?: true;
  isLarge?: true;
  filesToCapture?: number;
}

export interface StepOutline {
  name: string;
  needs: string[];
  /** Such as `3 Deployments, 3 ConfigMaps`. */
  summary: string;
  /** In a destroy, it runs while the release's objects are still there. */
  precedesDeletion?: true;
  /** Absent if the step is unchanged and ready. */
  work?: StepWork;
}

/** What a workflow needs to know of a decision. It holds names, counts and a few masked fields, and no object. */
export interface RunOutline {
  /** Absent if there is nothing to do, in which case nothing was locked or written. */
  ticket?: RunContext;
  /** For a destroy, the last that the release had. */
  revision: number;
  changed: boolean;
  rollbackTo?: number;
  changes?: ChangeList;
  steps: StepOutline[];
  /** Summaries of the helpers, and of the objects to prune. */
  helpers?: string;
  leaving?: string;
  deleted: number;
  kept: string[];
  notUndone: string[];
  deletesNamespace?: true;
  /** The Plan has too many objects to be read in a local activity. */
  isLarge?: true;
  /** Absent if they can only be read at the end. */
  outputs?: Record<string, unknown>;
  warnings: Problem[];
}

export type Preview = RunOutline & { planned: PlannedStep[] };

export interface ActionInput {
  ticket: RunContext;
  step: string;
  /** How long to wait before returning unfinished. Without limit by default. */
  patienceMs?: number;
  /** The timeout has passed, so an unfinished action reports all that it can find out. */
  isLastLook?: true;
  /** An earlier attempt has applied every object. */
  applied?: true;
}

export interface ActionResult {
  /** Absent if the action is done. */
  waiting?: StepFailure;
  /** How many objects this attempt wrote or deleted. */
  wrote: number;
  applied?: true;
  warnings?: Problem[];
  /** Objects that were to be deleted, and turned out to be needed. */
  kept?: string[];
}

export interface RunOutcome extends Scope {
  runId: string;
  outcome: Exclude<Outcome, 'running'>;
  message?: string;
  keepRevisions?: number;
  /** Absent if the run never held its release. */
  ticket?: RunContext;
}

/** What a janitor knows of its run. The first release's know only the scope and the run's ID. */
export interface WatchedRun extends Scope {
  runId: string;
  workflowId?: string;
  notifies?: boolean;
  /** The janitor replaces one that was stopped, so it need not wait. */
  hasEnded?: true;
}

/** What was left to do when a run was finalized. */
export interface Cleanup {
  deletedHelpers: string[];
  freedLock: boolean;
  warnings: Problem[];
}

/** How a call is watched and stopped from outside. */
export interface CallOptions {
  signal?: AbortSignal;
  /** Is told why the call waits, and whether it is timing something that another attempt would time from the start. */
  report?: (reason: string, isTiming?: boolean) => void;
  /** Runs just before each write, and may throw to prevent it. */
  beforeWrite?: () => Promise<unknown>;
}

/** Whether a run that holds a lock is still there. `unknown` is a run on another Temporal. */
export type RunState = 'open' | 'cleaning-up' | 'closed' | 'unknown';
export type RunLookup = (run: Pick<RunRef, 'temporalNamespace' | 'workflowId' | 'runId'>) => Promise<RunState>;

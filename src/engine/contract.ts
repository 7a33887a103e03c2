import type { RunRef, StepFailure } from '../protocol/failures.js';
import type { Problem } from '../protocol/problems.js';
import type {
  DeployInput,
  DeployOptions,
  DestroyOptions,
  ReleaseRef,
  RollbackOptions,
  Verb,
} from '../protocol/workflows.js';
import type { Outcome } from '../release/record.js';

// These types cross the workflow history. They hold names, digests and verdicts, and they may only grow.

export type Options = DeployOptions & RollbackOptions & DestroyOptions;

/** Whose release a call is about, and as whom it acts. */
export interface Scope {
  release: ReleaseRef;
  serviceAccount?: string;
}

export interface Order {
  verb: Verb;
  release: ReleaseRef;
  options: Options;
  /** For a deploy. */
  input?: DeployInput;
}

/** What every activity of an opened run is given. From it, any worker can rebuild all that it needs. */
export interface Ticket extends Scope {
  verb: Verb;
  runId: string;
  revision: number;
  /** The store digest of the Plan. A destroy has one only if there are onDestroy steps to run. */
  plan?: string;
  /** A destroy in a namespace that is being deleted, where no Lease can be made. */
  unlocked?: true;
  keepObjects?: true;
}

export interface StepOutline {
  name: string;
  needs: string[];
  /** Such as `3 Deployments, 3 ConfigMaps`. */
  summary: string;
  /** Absent if the step is unchanged and ready. */
  work?: {
    timeoutMs: number;
    isHelper?: true;
    /** Too many objects for a local activity. */
    isLarge?: true;
    /** The prompt, which may be empty. */
    approval?: string;
    filesToCapture?: number;
  };
}

export interface Opening {
  /** Absent if there is nothing to do, in which case nothing was locked or written. */
  ticket?: Ticket;
  /** For a destroy, the last that the release had. */
  revision: number;
  changed: boolean;
  steps: StepOutline[];
  /** What is to be deleted, as summaries. */
  helpers?: string;
  leaving?: string;
  deleted: number;
  kept: string[];
  notUndone: string[];
  deletesNamespace?: true;
  /** Absent if they can only be read at the end. */
  outputs?: Record<string, unknown>;
  warnings: Problem[];
}

export interface Task {
  ticket: Ticket;
  step: string;
  /** How long to wait before returning unfinished. For ever by default. */
  patienceMs?: number;
  /** The timeout has passed, so an unfinished task says all that it can find out. */
  isLastLook?: true;
  /** An earlier attempt has applied every object. */
  applied?: true;
}

export interface Attempt {
  /** Absent if the task is done. */
  waiting?: StepFailure;
  /** How many objects this attempt wrote or deleted. */
  wrote: number;
  applied?: true;
  warnings?: Problem[];
}

export interface Ending extends Scope {
  runId: string;
  outcome: Exclude<Outcome, 'running'>;
  message?: string;
  keepRevisions?: number;
  /** Absent if the run never opened. */
  ticket?: Ticket;
}

/** How a call is watched and stopped from outside. */
export interface Call {
  signal?: AbortSignal;
  /** Hears why the call waits. */
  report?: (reason: string) => void;
  /** Runs last thing before each write, and may throw to prevent it. */
  beforeWrite?: () => Promise<unknown>;
}

/** Whether a run that holds a lock is still there. `unknown` is a run on another Temporal. */
export type RunState = 'open' | 'cleaning-up' | 'closed' | 'unknown';
export type RunLookup = (run: RunRef) => Promise<RunState>;

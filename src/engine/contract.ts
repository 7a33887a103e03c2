import { Kube } from '../kube/kube.js';
import type { Blueprint } from '../plan/blueprint.js';
import type { Occasion } from '../plan/phases.js';
import type { Lookup, Plan, Rendering, Step } from '../plan/schema.js';
import type { Freeze, RunRef, StepFailure } from '../protocol/failures.js';
import type { KubeObject } from '../protocol/objects.js';
import type { DataKind, Options } from '../protocol/options.js';
import type { Problem } from '../protocol/problems.js';
import type { ChangeList } from '../protocol/progress.js';
import type { DeployInput, PlannedStep, ReleaseRef, Verb } from '../protocol/workflows.js';
import type { Lease } from '../release/lock.js';
import type { Outcome } from '../release/record.js';

// These types are in workflow histories. Their fields keep their names, and new ones must be optional.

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
}

/** Given to every activity of a run that holds its release. Any worker can read the rest from the cluster. */
export interface RunContext extends Scope {
  verb: Occasion;
  runId: string;
  revision: number;
  /** The store digest of the Plan. A destroy has one only if there are onDestroy steps to run. */
  plan?: string;
  /** A test, or a destroy in a namespace that is being deleted, where no Lease can be made. */
  unlocked?: true;
  keepObjects?: true;
  /** The release's namespace is deleted only if nothing else has moved into it. */
  sparesStrangers?: true;
  skipsGates?: true;
  deletesClaims?: true;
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
  /** Steps of one crowd have their first try in one activity. */
  crowd?: number;
  /** What follows the step's phases. */
  lastActions?: StepAction[];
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
  /** They run after the step's own actions, and one of them bears its name. */
  phases?: StepOutline[];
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
  notRolledOut?: string[];
  deletesNamespace?: true;
  /** For a destroy that has nothing to destroy: a sentence that says so. */
  notFound?: string;
  /** The Plan has too many objects to be read in a local activity. */
  isLarge?: true;
  /** Absent if they can only be read at the end. */
  outputs?: Record<string, unknown>;
  warnings: Problem[];
}

export type Preview = RunOutline & { planned: PlannedStep[]; params?: Record<string, unknown>; frozen?: Freeze };

/** A part of an action that has the step's timeout to itself, such as the restart of one member. */
export interface Round {
  number: number;
  /** The workflow has been told which gate holds it. */
  isHeld: boolean;
}

export interface ActionInput {
  ticket: RunContext;
  step: string;
  /** How long to wait before returning unfinished. Without limit by default. */
  patienceMs?: number;
  /** The timeout has passed, so an unfinished action reports all that it can find out. */
  isLastLook?: true;
  /** From the result of the attempt before. */
  round?: Round;
  /** An earlier attempt has applied every object. */
  applied?: true;
}

export interface CrowdInput extends Pick<ActionInput, 'ticket' | 'patienceMs'> {
  steps: string[];
}

export interface ActionResult {
  /** Absent if the action is done. */
  waiting?: StepFailure;
  /** The action has got further, and goes on in another activity. */
  next?: { round: Round; subject: string; reason: string };
  /** How many objects this attempt wrote or deleted. */
  wrote: number;
  applied?: true;
  warnings?: Problem[];
  /** Objects that were to be deleted, and turned out to be needed. */
  kept?: string[];
  notRolledOut?: string[];
  /** From a step that was decided as it started. */
  decided?: Pick<RunOutline, 'helpers' | 'leaving' | 'changes'> & { phases: StepOutline[] };
}

export interface RunOutcome extends Scope {
  runId: string;
  outcome: Exclude<Outcome, 'running'>;
  message?: string;
  keepRevisions?: number;
  /** What started it would start another at once, which must not get ahead of a run that has superseded this one. */
  yields?: true;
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
  /** Once it has aborted, an action waits no longer, and returns unfinished. */
  impatience?: AbortSignal;
  /** Reads the release's Lease, in a request that other calls of the run may share. */
  readLease?: () => Promise<Lease | undefined>;
  /** Runs just before each write, and may throw to prevent it. */
  beforeWrite?: () => Promise<unknown>;
}

/** Whether a run that holds a lock is still there. `unknown` is a run on another Temporal. */
export type RunState = 'open' | 'cleaning-up' | 'closed' | 'unknown';
export type RunLookup = (run: Pick<RunRef, 'temporalNamespace' | 'workflowId' | 'runId'>) => Promise<RunState>;

export interface LaterRun extends Pick<RunRef, 'workflowId' | 'runId'> {
  /** Undefined while it is open. A dry run does not count as a success. */
  hasSucceeded(): Promise<boolean | undefined>;
}

/** A release's deploys and destroys that started after this run, and have succeeded or still may. */
export type LaterRuns = (release: ReleaseRef, run: RunRef) => Promise<LaterRun[]>;

/** What only Temporal knows of other runs. */
export interface OtherRuns {
  lookUp: RunLookup;
  laterRuns: LaterRuns;
}

/** What a release has deployed before. With the live objects, it decides between an install and an upgrade. */
export interface Past {
  /** The number that the release's next revision gets. */
  nextRevision: number;
  /** The Plan of the last revision, however that ended. */
  last?: Plan;
  /** The Plan of the last revision that succeeded. */
  good?: Plan;
}

export interface RenderContext {
  /** The release's. */
  namespace: string;
  /** Fills in outputs. All that the step's chart uses are known. */
  fill: <T>(data: T) => T;
  /** What the run first made of the step, if this is the second time. */
  first?: Rendering;
  /** Absent if the Plan is only to be shown. */
  cluster?: {
    kube: Kube;
    signal?: AbortSignal;
    past(): Promise<Past>;
    /** What the run may delete of what is otherwise kept. */
    alsoDelete?: DataKind[];
    /** The CRDs of the steps that this one needs. */
    definitions: KubeObject[];
    /** For the renderer to remember discovery in, while one run is decided. */
    discovery: Map<string, Promise<unknown>>;
  };
}

export interface RenderWarning {
  message: string;
  object?: KubeObject;
}

export interface Rendered {
  step: Step;
  warnings: RenderWarning[];
  templateOf?(object: KubeObject): string | undefined;
  /** The chart refused, perhaps for what it had looked up. Paths start at the chart. */
  failure?: { problems: Problem[]; lookups: Lookup[] };
}

/** Makes a step's phases, from its chart or its manifests. Both calls throw `InvalidInput` if it takes no charts. */
export interface Renderer {
  render(step: Step, context: RenderContext): Promise<Rendered>;
  /** The step with the phases that it last had, for while its chart cannot be rendered. */
  postpone(step: Step, context: RenderContext): Promise<Step>;
  /** Whether the cluster would give the same answers now. */
  isCurrent(lookups: Lookup[], kube: Kube): Promise<boolean>;
}

/** What the process that decides a run has, and was told that it may do. */
export interface Abilities {
  blueprints: Blueprint[];
  renderer: Renderer;
  /** Checks may fetch only URLs that lie under these. A client does not know them. */
  allowedUrls?: string[];
}

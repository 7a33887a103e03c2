import { isMapping } from './objects.js';
import type { Problem } from './problems.js';

export const DEFAULT_TASK_QUEUE = 'falsework';
export const DEFAULT_TIMEOUT = '10m';
/** How long a dead worker holds up a workflow that it was in the middle of. Temporal's default is 10 s. */
export const WORKFLOW_TASK_TIMEOUT_MS = 4000;
export const PROGRESS_QUERY = 'progress';
/** A run with this memo adds `progress` to its result, since a query of a closed run makes a worker replay it. */
export const RETURNS_PROGRESS_MEMO = 'returnsProgress';
export const APPROVE_SIGNAL = 'approve';
export const APPROVE_UPDATE = 'approve';
/** A keyword that holds `namespace/name`, on servers where it can be registered. */
export const RELEASE_ATTRIBUTE = 'FalseworkRelease';
/** A keyword for a column of the UI's list, such as `shop/web: destroy (dry run)` or `shop/web: janitor`. */
export const SUMMARY_ATTRIBUTE = 'FalseworkSummary';

export type Verb = 'deploy' | 'rollback' | 'destroy';

export interface ReleaseRef {
  name: string;
  namespace: string;
}

/** Stands for an input that a client stored in the cluster, because it is large or holds secrets. */
export interface StoredInput {
  apiVersion: 'falsework.dev/v1';
  kind: 'StoredInput';
  metadata: ReleaseRef;
  digest: string;
  /** Its size as JSON. A worker is given longer to read a large one. */
  bytes?: number;
}

/** A Plan or a blueprint's resource, as an object or as YAML; or a reference to a stored one. */
export type DeployInput = object | string;

/** What is never deleted unless the user names it. */
export const DATA_KINDS = ['claims', 'volumes', 'namespaces', 'crds'] as const;
export type DataKind = (typeof DATA_KINDS)[number];

/** Who started a run, and why. It is recorded as reported, and is no part of a workflow's ID. */
export interface Authorship {
  by?: string;
  /** The git commit of the input. */
  commit?: string;
  note?: string;
}

/** Names the change that a saved diff showed. */
export interface Reviewed {
  /** The revision that the release had, or 0. */
  revision: number;
  salt: string;
  digest: string;
}

export interface RunOptions extends Authorship {
  /** What to do if another run holds the release. `fail` by default, but `supersede` for a rollback. */
  ifBusy?: 'fail' | 'wait' | 'supersede';
  /** For deletions, and for steps that set no timeout. `10m` by default. */
  timeout?: string;
  /** Reports what would be done, and writes nothing. */
  dryRun?: boolean;
  /** The UID of the intended cluster's `kube-system`. A worker on another cluster refuses the run. */
  cluster?: string;
  /** An account in the release's namespace, which the worker impersonates for every call. */
  serviceAccount?: string;
  alsoDelete?: DataKind[];
  /** Goes on with objects that a restore from backup has given new UIDs. A deploy also takes over those of no release. */
  adopt?: boolean;
}

export interface ChangeOptions extends RunOptions {
  /** Names of fixed values that this run may change or drop. */
  unfix?: string[];
  /** 10 by default. The last good revision is kept in any case. */
  keepRevisions?: number;
  /** Runs no `beforeUpdate` step, as to ship a fix to a system that is unhealthy. The history keeps this reason. */
  skipGates?: string;
}

export interface DeployOptions extends ChangeOptions {
  params?: Record<string, unknown>;
  /** Releases, as `name` or `namespace/name`, whose objects this one may take over. */
  takeFrom?: string[];
  /** Captures files again, although their helper is unchanged. */
  refresh?: boolean;
  /** Steps whose Jobs run again, although they have completed. */
  rerun?: string[];
  rollbackOnFailure?: boolean;
  /** Confirms a deploy that deletes most of the release. */
  allowMassPrune?: boolean;
  /** From a saved diff: the deploy is refused unless it makes just that change. */
  reviewed?: Reviewed;
}

export interface RollbackOptions extends ChangeOptions {
  /** By default the last good revision before the present one. */
  revision?: number;
  /** Refuses the rollback unless this is still the present revision. */
  from?: number;
}

export interface DestroyOptions extends RunOptions {
  /** Forgets the release and deletes none of its objects. */
  keepObjects?: boolean;
  /** Runs none of the delete hooks of charts and manifests. */
  skipHooks?: boolean;
  /** Also deletes the release's namespace, with all that is in it. */
  deleteNamespace?: boolean;
}

export type Action = 'create' | 'update' | 'replace' | 'adopt' | 'delete' | 'keep';

export interface PlannedChange {
  action: Action;
  /** Such as `Deployment shop/web`. */
  object: string;
  note?: string;
}

export interface PlannedStep {
  name: string;
  needs: string[];
  summary: string;
  changes: PlannedChange[];
  /** Changes left out of the list, to keep a large result within Temporal's limits. */
  omitted?: number;
}

export interface DeployResult {
  /** For a dry run, the revision that the deploy would leave. */
  revision: number;
  /** Whether that revision is new. */
  changed: boolean;
  outputs: Record<string, unknown>;
  warnings?: Problem[];
  /** After a dry run. */
  steps?: PlannedStep[];
  /** Objects that left the Plan and were not deleted. */
  kept?: string[];
  /** After a rollback: the revision that it returned to. */
  rollbackTo?: number;
  /** After a rollback: the Jobs whose effects it could not take back. */
  notUndone?: string[];
}

export interface DestroyResult {
  /** False if there is no such release, in which case nothing was deleted. */
  found: boolean;
  deleted: number;
  kept: string[];
  warnings?: Problem[];
  /** After a dry run. */
  steps?: PlannedStep[];
}

export function janitorId(runId: string): string {
  return `janitor-${runId}`;
}

export function releaseLabel({ namespace, name }: ReleaseRef): string {
  return `${namespace}/${name}`;
}

export function runSummary(what: Verb | 'janitor', release: ReleaseRef, { dryRun }: RunOptions = {}): string {
  return `${releaseLabel(release)}: ${what}${dryRun ? ' (dry run)' : ''}`;
}

// Temporal's UI sends one payload, and repeats only the first. So a run's options travel inside that one.

/** The first argument of a `deploy` or a `rollout` that has options. */
export interface ResourceWithOptions<Resource = unknown, Options = unknown> {
  resource: Resource;
  options?: Options;
}

/** A workflow's only argument. */
export function payloadOf(verb: Verb, target: unknown, options: object): object {
  return verb === 'deploy' ? { resource: target, options } : { ...(target as object), ...options };
}

export function isResourceWithOptions(payload: unknown): payload is ResourceWithOptions {
  return isMapping(payload) && 'resource' in payload && !('kind' in payload);
}

export function resourceIn(payload: unknown): unknown {
  return isResourceWithOptions(payload) ? payload.resource : payload;
}

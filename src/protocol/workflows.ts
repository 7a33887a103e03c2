import { isMapping } from './objects.js';
import type { DeployOptions, RollbackOptions, RunOptions } from './options.js';
import type { Problem } from './problems.js';

export const DEFAULT_TASK_QUEUE = 'falsework';
export const DEFAULT_TIMEOUT = '10m';
export const DEFAULT_GRACE = '1m';
/** How long a dead worker holds up a workflow that it was in the middle of. Temporal's default is 10 s. */
export const WORKFLOW_TASK_TIMEOUT_MS = 4000;
export const PROGRESS_QUERY = 'progress';
/** A run with this memo adds `progress` to its result, since a query of a closed run makes a worker replay it. */
export const RETURNS_PROGRESS_MEMO = 'returnsProgress';

/** It is a signal too. */
export const APPROVE_UPDATE = 'approve';
/** A keyword that holds `namespace/name`, on servers where it can be registered. */
export const RELEASE_ATTRIBUTE = 'FalseworkRelease';
/** A keyword for a column of the UI's list, such as `dry run: shop/web: destroy` or `shop/web: janitor`. */
export const SUMMARY_ATTRIBUTE = 'FalseworkSummary';
/** A keyword that a run has while it waits for a person: `approval`, `held`, `paused` or `frozen`. */
export const WAITING_ATTRIBUTE = 'FalseworkWaiting';
export const WAITING_QUERY = `${WAITING_ATTRIBUTE} IS NOT NULL AND ExecutionStatus = "Running"`;

export type Verb = 'deploy' | 'rollback' | 'restart' | 'destroy';

export const HEALTHS = ['ready', 'progressing', 'degraded', 'failed', 'absent', 'unreachable'] as const;
export type ReleaseHealth = (typeof HEALTHS)[number];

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

export type ChangeAction = 'create' | 'update' | 'replace' | 'adopt' | 'delete' | 'keep';

export interface PlannedChange {
  action: ChangeAction;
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
  /** Why it is decided only when it starts. It may then change more or less than is listed. */
  unknown?: string;
}

export interface DeployResult {
  dryRun?: true;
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
  /** The workloads whose pods still run an older template or older configuration, and why. */
  notRolledOut?: string[];
  /** After a rollback: the revision that it returned to. */
  rollbackTo?: number;
  /** After a rollback: the Jobs whose effects it could not take back. */
  notUndone?: string[];
}

export interface DestroyResult {
  dryRun?: true;
  /** If there is no such release: a sentence that names the nearest one. */
  notFound?: string;
  /** False if there is no such release, in which case nothing was deleted. */
  found: boolean;
  deleted: number;
  kept: string[];
  warnings?: Problem[];
  /** After a dry run. */
  steps?: PlannedStep[];
}

/** The options of a rollback that undoes a deploy, which acts where and as whom that deploy did. */
export function undoOptionsOf({
  cluster,
  serviceAccount,
  timeout,
  keepRevisions,
  by,
  partOf,
}: DeployOptions): RollbackOptions {
  return { cluster, serviceAccount, timeout, keepRevisions, by, partOf, ifBusy: 'wait' };
}

/** Lets a release's runs be found on a server that lacks our search attribute. Neither name can hold a dot. */
export function idPrefixOf({ namespace, name }: ReleaseRef): string {
  return `${namespace}.${name}.`;
}

/** The workflow IDs of the operator's runs have this after their release's name. */
export const OPERATOR_INFIX = 'operator.';

export function isOperatorRun({ workflowId }: { workflowId: string }): boolean {
  return workflowId.split('.').slice(2).join('.').startsWith(OPERATOR_INFIX);
}

export function janitorId(runId: string): string {
  return `janitor-${runId}`;
}

export function releaseLabel({ namespace, name }: ReleaseRef): string {
  return `${namespace}/${name}`;
}

export function runSummary(what: string, subject: string, { dryRun }: RunOptions = {}): string {
  return `${dryRun ? 'dry run: ' : ''}${subject}: ${what}`;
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

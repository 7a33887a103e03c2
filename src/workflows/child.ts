import { executeChild, ParentClosePolicy, type ChildWorkflowOptions } from '@temporalio/workflow';
import { runErrorIn } from '../protocol/failures.js';
import type { DeployOptions, DestroyOptions, RestartOptions, RollbackOptions } from '../protocol/options.js';
import {
  DEFAULT_TASK_QUEUE,
  isResourceWithOptions,
  payloadOf,
  WORKFLOW_TASK_TIMEOUT_MS,
  type DeployInput,
  type DeployResult,
  type DestroyResult,
  type ReleaseRef,
  type ResourceWithOptions,
  type Verb,
} from '../protocol/workflows.js';
import type { RolloutProgress } from '../rollouts/protocol.js';
import type { RolloutInput } from '../rollouts/schema.js';

export { Busy, StepFailed, Superseded, type StepFailure } from '../protocol/failures.js';
export { InvalidInput, type Problem } from '../protocol/problems.js';
export { RolloutFailed, rolloutFailureIn, type RolloutProgress } from '../rollouts/protocol.js';
export type {
  DeployInput,
  DeployOptions,
  DeployResult,
  DestroyOptions,
  DestroyResult,
  ReleaseRef,
  RestartOptions,
  RollbackOptions,
};
export type { StoredInput } from '../protocol/workflows.js';

/** Deploys as a child of your workflow. Cancel the surrounding `CancellationScope` to cancel it. */
export function deploy(
  input: DeployInput,
  options: DeployOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DeployResult> {
  return execute('deploy', payloadOf('deploy', input, options), child);
}

export function rollback(
  release: ReleaseRef,
  options: RollbackOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DeployResult> {
  return execute('rollback', payloadOf('rollback', release, options), child);
}

export function restart(
  release: ReleaseRef,
  options: RestartOptions,
  child?: ChildWorkflowOptions,
): Promise<DeployResult> {
  return execute('restart', payloadOf('restart', release, options), child);
}

export function destroy(
  release: ReleaseRef,
  options: DestroyOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DestroyResult> {
  return execute('destroy', payloadOf('destroy', release, options), child);
}

/**
 * Runs a Rollout with an inline source, or what `client.rollouts.prepare` returned as its `input`. Cancelling the
 * surrounding `CancellationScope` stops it, and leaves what is done. `rolloutFailureIn` reads its failure.
 */
export function rollout(
  input: RolloutInput | ResourceWithOptions,
  options: DeployOptions = {},
  child?: ChildWorkflowOptions,
): Promise<RolloutProgress> {
  const prepared = isResourceWithOptions(input) ? input : { resource: input };
  return execute('rollout', { ...prepared, options: { ...(prepared.options as object), ...options } }, child);
}

function execute<Result>(type: Verb | 'rollout', payload: object, child: ChildWorkflowOptions = {}): Promise<Result> {
  const defaults = {
    taskQueue: DEFAULT_TASK_QUEUE,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  };
  return executeChild(type, { ...defaults, ...child, args: [payload] }) as Promise<Result>;
}

/**
 * The typed error within a child's failure, if it is one of ours. The failure itself stays Temporal's own, since any
 * other error, left uncaught, would retry your workflow's task for ever.
 */
export const errorIn = runErrorIn;

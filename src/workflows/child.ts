import { executeChild, ParentClosePolicy, type ChildWorkflowOptions } from '@temporalio/workflow';
import { runErrorIn } from '../protocol/failures.js';
import { payloadOf } from '../protocol/payload.js';
import {
  DEFAULT_TASK_QUEUE,
  WORKFLOW_TASK_TIMEOUT_MS,
  type DeployInput,
  type DeployOptions,
  type DeployResult,
  type DestroyOptions,
  type DestroyResult,
  type ReleaseRef,
  type RollbackOptions,
  type Verb,
} from '../protocol/workflows.js';

export { Busy, StepFailed, Superseded, type StepFailure } from '../protocol/failures.js';
export { InvalidInput, type Problem } from '../protocol/problems.js';
export type { DeployInput, DeployOptions, DeployResult, DestroyOptions, DestroyResult, ReleaseRef, RollbackOptions };
export type { StoredInput } from '../protocol/workflows.js';

/** Deploys as a child of your workflow. Cancel the surrounding `CancellationScope` to cancel it. */
export function deploy(
  input: DeployInput,
  options: DeployOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DeployResult> {
  return execute('deploy', [input, options], child);
}

export function rollback(
  release: ReleaseRef,
  options: RollbackOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DeployResult> {
  return execute('rollback', [release, options], child);
}

export function destroy(
  release: ReleaseRef,
  options: DestroyOptions = {},
  child?: ChildWorkflowOptions,
): Promise<DestroyResult> {
  return execute('destroy', [release, options], child);
}

function execute<Result>(
  verb: Verb,
  [target, options]: [unknown, object],
  child: ChildWorkflowOptions = {},
): Promise<Result> {
  const defaults = {
    taskQueue: DEFAULT_TASK_QUEUE,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  };
  return executeChild(verb, { ...defaults, ...child, args: [payloadOf(verb, target, options)] }) as Promise<Result>;
}

/**
 * The typed error within a child's failure, if it is one of ours. The failure itself stays Temporal's own, since any
 * other error, left uncaught, would retry your workflow's task for ever.
 */
export const errorIn = runErrorIn;

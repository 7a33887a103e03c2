import {
  ApplicationFailure,
  executeChild,
  isCancellation,
  ParentClosePolicy,
  workflowInfo,
} from '@temporalio/workflow';
import { deployResultOf, destroyResultOf } from '../protocol/results.js';
import { runErrorIn, StepFailed, toWire } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import {
  releaseLabel,
  WORKFLOW_TASK_TIMEOUT_MS,
  type DeployInput,
  type DeployOptions,
  type DeployResult,
  type DestroyOptions,
  type DestroyResult,
  type ReleaseRef,
  type RollbackOptions,
} from '../protocol/workflows.js';
import { asCancellation } from './calls.js';
import { outcomeOf, Run } from './run.js';

export { janitor } from './janitor.js';

export function deploy(input: DeployInput, options?: DeployOptions): Promise<DeployResult> {
  return conduct(async (run) => {
    try {
      return deployResultOf(await run.perform('deploy', input, options), run.tracker.progress.warnings);
    } catch (error) {
      const known = runErrorIn(error);
      if (!(known instanceof StepFailed) || !run.order?.options.rollbackOnFailure || !run.opening?.changed) throw error;
      run.tracker.enter('rolling-back');
      throw new StepFailed({
        ...known.failure,
        rollback: await takeBack(run.order.release, run.order.options, run.opening.revision),
      });
    }
  });
}

export function rollback(release: ReleaseRef, options?: RollbackOptions): Promise<DeployResult> {
  return conduct(async (run) =>
    deployResultOf(await run.perform('rollback', release, options), run.tracker.progress.warnings),
  );
}

export function destroy(release: ReleaseRef, options?: DestroyOptions): Promise<DestroyResult> {
  return conduct(async (run) => destroyResultOf(await run.perform('destroy', release, options)));
}

async function conduct<T>(course: (run: Run) => Promise<T>): Promise<T> {
  const run = new Run();
  try {
    const result = await course(run);
    run.tracker.end('succeeded');
    return result;
  } catch (thrown) {
    const error = asCancellation(thrown);
    run.tracker.end(outcomeOf(error));
    const wire = toWire(runErrorIn(error));
    if (!wire) throw error;
    // The stack would point into our bundle, and bury the message in the UI.
    throw Object.assign(ApplicationFailure.create({ ...wire, nonRetryable: true }), { stack: '' });
  }
}

/** Says how the rollback of a failed revision went. */
async function takeBack(release: ReleaseRef, options: DeployOptions, from: number): Promise<string> {
  const { cluster, serviceAccount, timeout, keepRevisions } = options;
  try {
    const { revision, notUndone } = await executeChild(rollback, {
      args: [release, { from, ifBusy: 'wait', cluster, serviceAccount, timeout, keepRevisions }],
      workflowId: `${workflowInfo().workflowId}.rollback`,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      staticSummary: `Roll back ${releaseLabel(release)}`,
    });
    return `Rolled back, as revision ${revision}.${notUndone ? ` Not undone: ${notUndone.join(', ')}.` : ''}`;
  } catch (error) {
    if (isCancellation(error)) throw error;
    return `Not rolled back: ${messageOf(runErrorIn(error) ?? error).split('\n')[0]}`;
  }
}

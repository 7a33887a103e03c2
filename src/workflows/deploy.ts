import { deployResultOf } from '../protocol/results.js';
import type { DeployInput, DeployResult, ReleaseRef } from '../protocol/workflows.js';
import { autoRollback } from './auto-rollback.js';
import { openRelease, withLock, type Release } from './release.js';
import { runWorkflow } from './run-workflow.js';
import { deleteHelpers, prune, readOutputs, verify } from './stages.js';
import { runSteps } from './steps.js';

export function deploy(input: DeployInput, second?: unknown): Promise<DeployResult> {
  return runWorkflow(async (run) => {
    const release = await openRelease(run, 'deploy', input, second); // validate, compare, lock
    return converge(release).catch((error: unknown) => autoRollback(release, error));
  });
}

/** Brings the cluster to the release's Plan. A rollback does the same with an earlier one. */
async function converge(release: Release): Promise<DeployResult> {
  const outputs = await withLock(release, async (locked) => {
    try {
      await runSteps(locked); // helpers and components, each applied and waited for when its needs are ready
    } finally {
      await deleteHelpers(locked); // such as curve-sync-config
    }
    await verify(locked); // nobody has undone an earlier step meanwhile
    await prune(locked); // what has left the Plan
    return readOutputs(locked);
  });
  return deployResultOf({ ...release.outline, ...(outputs && { outputs }) }, release.progress.warnings);
}

/** Deploys the Plan of an earlier revision. */
export function rollback(target: ReleaseRef, second?: unknown): Promise<DeployResult> {
  return runWorkflow(async (run) => converge(await openRelease(run, 'rollback', target, second)));
}

/** Replaces the pods of some steps, as an update would. */
export function restart(target: ReleaseRef, second?: unknown): Promise<DeployResult> {
  return runWorkflow(async (run) => converge(await openRelease(run, 'restart', target, second)));
}

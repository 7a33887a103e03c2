import type { DeployResult, ReleaseRef, RollbackOptions } from '../protocol/workflows.js';
import { converge } from './deploy.js';
import { openRelease } from './release.js';
import { runWorkflow } from './run-workflow.js';

/** Deploys the Plan of an earlier revision. */
export function rollback(target: ReleaseRef, options?: RollbackOptions): Promise<DeployResult> {
  return runWorkflow(async (run) => converge(await openRelease(run, 'rollback', target, options)));
}

import { destroyResultOf } from '../protocol/results.js';
import type { DestroyResult, ReleaseRef } from '../protocol/workflows.js';
import { openRelease, withLock } from './release.js';
import { runWorkflow } from './run-workflow.js';
import { deleteHelpers, deleteNamespace, deleteObjects } from './stages.js';
import { runSteps } from './steps.js';

export function destroy(target: ReleaseRef, second?: unknown): Promise<DestroyResult> {
  return runWorkflow(async (run) => {
    const release = await openRelease(run, 'destroy', target, second);
    await withLock(release, async (locked) => {
      try {
        const { steps } = locked.outline;
        const preDeleteHooks = steps.filter((step) => step.precedesDeletion);
        const onDestroySteps = steps.filter((step) => !step.precedesDeletion);
        if (preDeleteHooks.length > 0) await runSteps(locked, preDeleteHooks);
        await deleteObjects(locked); // dependants first
        await runSteps(locked, onDestroySteps);
      } finally {
        await deleteHelpers(locked);
      }
    });
    await deleteNamespace(release); // last, since it holds the record and the lock
    return destroyResultOf({ ...release.outline, warnings: release.progress.warnings });
  });
}

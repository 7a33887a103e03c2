import { destroyResultOf } from '../protocol/results.js';
import type { DestroyOptions, DestroyResult, ReleaseRef } from '../protocol/workflows.js';
import { openRelease, withLock } from './release.js';
import { runWorkflow } from './run-workflow.js';
import { deleteHelpers, deleteNamespace, deleteObjects } from './stages.js';
import { runSteps } from './steps.js';

export function destroy(target: ReleaseRef, options?: DestroyOptions): Promise<DestroyResult> {
  return runWorkflow(async (run) => {
    const release = await openRelease(run, 'destroy', target, options);
    await withLock(release, async (locked) => {
      try {
        await deleteObjects(locked); // dependants first
        await runSteps(locked); // the onDestroy steps
      } finally {
        await deleteHelpers(locked);
      }
    });
    await deleteNamespace(release); // last, since it holds the record and the lock
    return destroyResultOf({ ...release.outline, warnings: release.progress.warnings });
  });
}

import { executeChild, isCancellation, ParentClosePolicy, workflowInfo } from '@temporalio/workflow';
import { runErrorIn, StepFailed } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import { listSome } from '../protocol/text.js';
import {
  payloadOf,
  releaseLabel,
  undoOptionsOf,
  WORKFLOW_TASK_TIMEOUT_MS,
  type ReleaseRef,
} from '../protocol/workflows.js';
import type { rollback } from './deploy.js';
import type { Release } from './release.js';
import { isCurrentRelease } from './versions.js';

const MOST_NAMED = 20;
const CLEANUP: string[] = [STAGES.prune, STAGES.record];

/** Throws a deploy's error. If a step failed and `rollbackOnFailure` is set, it first rolls back and adds how that went. */
export async function autoRollback(release: Release, error: unknown): Promise<never> {
  const known = runErrorIn(error);
  if (!(known instanceof StepFailed) || !release.request.options.rollbackOnFailure || !release.outline.changed)
    throw error;
  // Every step is ready by then, so the revision itself is healthy.
  if (isCurrentRelease() && CLEANUP.includes(known.failure.step)) throw error;
  release.progress.enter('rolling-back');
  throw new StepFailed({ ...known.failure, rollback: await rollBack(release) });
}

async function rollBack({ request: { release, options }, outline }: Release): Promise<string> {
  const note = `automatic, because revision ${outline.revision} failed`;
  try {
    const {
      revision,
      notUndone,
      kept,
      warnings = [],
    } = await executeChild<typeof rollback>('rollback', {
      args: [
        payloadOf('rollback', release, {
          ...undoOptionsOf(options),
          from: outline.revision,
          automatic: true,
          note,
        }) as ReleaseRef,
      ],
      workflowId: `${workflowInfo().workflowId}.rollback`,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      staticSummary: `Roll back ${releaseLabel(release)}`,
    });
    const listed = (title: string, names?: string[]): string =>
      names ? ` ${title}: ${listSome(names, MOST_NAMED)}.` : '';
    const summary = `Rolled back, as revision ${revision}.${listed('Not undone', notUndone)}${listed('Kept', kept)}`;
    return [summary, ...warnings.slice(0, MOST_NAMED).map(({ message }) => `warning: ${message}`)].join('\n  ');
  } catch (error) {
    if (isCancellation(error)) throw error;
    return `Not rolled back: ${messageOf(runErrorIn(error) ?? error).split('\n')[0]}`;
  }
}

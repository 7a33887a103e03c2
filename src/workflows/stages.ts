import { CancellationScope } from '@temporalio/workflow';
import type { RunContext } from '../activities/index.js';
import { STAGES } from '../protocol/progress.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../protocol/workflows.js';
import { local, regular } from './activities.js';
import type { LockedRelease, Release } from './release.js';
import { withTimeout } from './timeout.js';

export async function deleteHelpers({ outline: { helpers }, context, progress }: LockedRelease): Promise<void> {
  if (!helpers) return;
  const run = (): Promise<unknown> => regular(`Delete helpers: ${helpers}`).deleteHelpers(context);
  await CancellationScope.nonCancellable(() => progress.track(STAGES.helpers, run));
}

export async function prune(release: LockedRelease): Promise<void> {
  const { leaving } = release.outline;
  if (leaving) await runStage(release, release.context, STAGES.prune, 'deleteObjects', `Prune ${leaving}`);
}

export async function deleteObjects(release: LockedRelease): Promise<void> {
  const { outline, context } = release;
  const summary = `${context.keepObjects ? 'Let go of' : 'Delete'} ${outline.leaving}`;
  if (outline.leaving) await runStage(release, context, STAGES.delete, 'deleteObjects', summary);
}

export async function deleteNamespace(release: Release): Promise<void> {
  const { deletesNamespace, ticket: context } = release.outline;
  const summary = `Delete Namespace ${release.request.release.namespace}`;
  if (deletesNamespace && context) await runStage(release, context, STAGES.namespace, 'deleteNamespace', summary);
}

export async function readOutputs({ outline, context }: LockedRelease): Promise<Record<string, unknown>> {
  return outline.outputs ?? local('Read the outputs').readOutputs(context);
}

function runStage(
  { request, progress }: Release,
  ticket: RunContext,
  step: string,
  activity: string,
  summary: string,
): Promise<void> {
  const timeoutMs = toMilliseconds(request.options.timeout ?? DEFAULT_TIMEOUT);
  return progress.track(step, () => withTimeout({ activity, summary }, { ticket, step }, timeoutMs, progress));
}

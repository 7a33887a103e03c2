import { CancellationScope } from '@temporalio/workflow';
import type { RunContext } from '../engine/contract.js';
import { STAGES } from '../protocol/progress.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../protocol/workflows.js';
import { actionOf, local, regular } from './activities.js';
import type { LockedRelease, Release } from './release.js';
import { isCurrentRelease } from './versions.js';
import { withTimeout } from './waiting.js';

export async function deleteHelpers({ outline: { helpers }, context, progress }: LockedRelease): Promise<void> {
  if (!helpers) return;
  const run = async (): Promise<void> =>
    progress.warn((await regular(`Delete helpers: ${helpers}`).deleteHelpers(context)).warnings);
  await CancellationScope.nonCancellable(() => progress.track(STAGES.helpers, run));
}

export async function verify(release: LockedRelease): Promise<void> {
  const { outline, context, progress } = release;
  if (!isCurrentRelease() || !outline.steps.some(({ work }) => work)) return;
  const action = { activity: 'verify', summary: 'Check that nothing was changed meanwhile' };
  const input = { ticket: context, step: STAGES.verify };
  const first = await actionOf(
    (outline.isLarge ? regular : local)(action.summary),
    action.activity,
  )({ ...input, patienceMs: 0 });
  const last = first.waiting ? await withTimeout(action, input, timeoutOf(release), progress) : first;
  outline.notRolledOut = last.notRolledOut;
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

async function runStage(
  release: Release,
  ticket: RunContext,
  step: string,
  activity: string,
  summary: string,
): Promise<void> {
  const { progress, outline } = release;
  await progress.track(step, async () => {
    const { kept = [] } = await withTimeout({ activity, summary }, { ticket, step }, timeoutOf(release), progress);
    // The run's result is made from the outline.
    outline.kept = [...new Set([...outline.kept, ...kept])];
    outline.deleted = Math.max(0, outline.deleted - kept.length);
  });
}

function timeoutOf({ request }: Release): number {
  return toMilliseconds(request.options.timeout ?? DEFAULT_TIMEOUT);
}

import { CancellationScope } from '@temporalio/workflow';
import type { StepAction, StepOutline, StepWork } from '../engine/contract.js';
import { inDependencyOrder } from '../plan/graph.js';
import { count } from '../protocol/text.js';
import { actionOf, local, regular } from './activities.js';
import type { LockedRelease } from './release.js';
import { Needs, Slots } from './scheduling.js';
import { withTimeout } from './waiting.js';

/** While a local activity runs, no other step's activity can be scheduled, so it does not wait for long. */
const FIRST_TRY_MS = 250;

/**
 * Starts each step the moment that all it needs is ready. The first failure cancels the others.
 *
 * Temporal takes a stack trace for each promise, and a worker dies if a workflow computes for 5 s on end. So a step gets
 * only a few promises, however many steps it needs and however long it queues.
 */
export async function runSteps(release: LockedRelease, steps = release.outline.steps): Promise<void> {
  if (!release.context.plan) return;
  const scope = new CancellationScope();
  const errors: unknown[] = [];
  const needs = new Needs();
  const slots = new Slots(steps.length);

  const start = async (step: StepOutline): Promise<void> => {
    await needs.of(step);
    try {
      if (slots.free <= 0) {
        await slots.join();
        slots.leave();
      }
      if (errors.length > 0) return;
      slots.inFlight++;
      await runStep(step, release, slots).finally(() => slots.inFlight--);
    } catch (error) {
      errors.push(error);
      scope.cancel();
    }
  };
  await scope.run(async () => {
    await Promise.all(inDependencyOrder(steps).map((step) => needs.endsWith(step, start(step))));
  });
  if (errors.length > 0) throw errors[0];
}

// Steps run side by side, so an `await` added here can reorder their activities, and break the replay of open runs.
async function runStep(
  { name, summary, work }: StepOutline,
  { context, progress, approvals, notifier }: LockedRelease,
  slots: Slots,
): Promise<void> {
  if (!work) return;
  const input = { ticket: context, step: name };
  await progress.track(name, async () => {
    if (work.approval !== undefined) {
      progress.set(name, 'approval', work.approval || undefined);
      await approvals.of(name, context, () => notifier.ask(name, work.approval));
      progress.set(name, 'running');
    }
    for (const action of work.actions ?? actionsOfFirstRelease(name, summary, work)) {
      const { firstTry } = action;
      const attempt =
        firstTry &&
        actionOf((firstTry.isLarge || slots.isCrowded ? regular : local)(firstTry.summary), firstTry.activity);
      // A try that throws keeps its slot, since it stops the whole run.
      slots.applying++;
      const result = attempt && (await attempt({ ...input, patienceMs: FIRST_TRY_MS }));
      slots.applying--;
      progress.warn(result?.warnings);
      if (result?.waiting)
        progress.wait(name, [result.waiting.object, result.waiting.cause].filter(Boolean).join(': '));
      if (!result || result.waiting)
        await withTimeout(action, { ...input, applied: result?.applied }, work.timeoutMs, progress);
    }
  });
}

/** The first release's outlines list no actions: every step is applied, and some then capture files. */
function actionsOfFirstRelease(
  name: string,
  summary: string,
  { isHelper, isLarge, filesToCapture }: StepWork,
): StepAction[] {
  const firstTry = {
    activity: `${isHelper ? 'createHelper' : 'apply'} ${name}`,
    summary: `Apply ${name}: ${summary}`,
    isLarge,
  };
  const apply = { activity: 'wait', summary: `Wait for ${name}: ${summary}`, firstTry };
  if (!filesToCapture) return [apply];
  return [apply, { activity: 'captureFiles', summary: `Capture ${count(filesToCapture, 'file')} from ${name}` }];
}

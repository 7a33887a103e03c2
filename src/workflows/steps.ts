import { CancellationScope } from '@temporalio/workflow';
import type { ActionResult, StepAction, StepOutline, StepWork } from '../engine/contract.js';
import { inDependencyOrder } from '../plan/graph.js';
import { count } from '../protocol/text.js';
import { actionOf, local, regular } from './activities.js';
import { Crowds, type FirstTry } from './crowds.js';
import type { LockedRelease } from './release.js';
import { Needs, Slots } from './scheduling.js';
import { inRounds, withTimeout } from './waiting.js';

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
  const crowds = new Crowds(steps, release);

  const start = async (step: StepOutline): Promise<void> => {
    await needs.of(step);
    try {
      const crowd = errors.length === 0 ? step.work?.crowd : undefined;
      const tried = crowd === undefined ? undefined : (await crowds.tryOf(crowd)).get(step.name);
      if (tried && !tried.result?.waiting) return;
      if (slots.free <= 0) {
        await slots.join();
        slots.leave();
      }
      if (errors.length > 0) return tried && release.progress.set(step.name, 'stopped');
      slots.inFlight++;
      await runStep(step, release, slots, tried).finally(() => slots.inFlight--);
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

async function runStep(step: StepOutline, release: LockedRelease, slots: Slots, tried?: FirstTry): Promise<void> {
  const { name, summary, work } = step;
  if (!work) return release.progress.skip(name);
  const { context, progress, approvals, notifier } = release;
  const input = { ticket: context, step: name };
  let { phases } = step;

  // Steps run side by side, so an `await` added here can reorder their activities, and break the replay of open runs.
  const perform = async (actions: StepAction[], approval?: string): Promise<void> => {
    if (approval !== undefined) {
      progress.set(name, 'approval', approval || undefined);
      await approvals.of(name, context, () => notifier.ask(name, approval));
      progress.set(name, 'running');
    }
    for (const action of actions) {
      const { firstTry } = action;
      const attempt =
        firstTry &&
        actionOf((firstTry.isLarge || slots.isCrowded ? regular : local)(firstTry.summary), firstTry.activity);
      // A try that throws keeps its slot, since it stops the whole run.
      slots.applying++;
      let result = tried?.result ?? (attempt && (await attempt({ ...input, patienceMs: FIRST_TRY_MS })));
      slots.applying--;
      progress.warn(result?.warnings);
      if (result?.waiting)
        progress.wait(name, [result.waiting.object, result.waiting.cause].filter(Boolean).join(': '));
      if (!result || result.waiting)
        result = await withTimeout(
          action,
          { ...input, applied: result?.applied },
          work.timeoutMs,
          progress,
          tried?.tookMs,
        );
      if (result.next) await inRounds(action, input, result, work.timeoutMs, progress);
      if (result.decided) phases = takeDecision(release, name, result.decided, result.kept);
    }
  };
  const actions = work.actions ?? actionsOfFirstRelease(name, summary, work);
  await progress.track(
    name,
    () => perform(actions, work.approval),
    () => phases !== undefined,
  );
  if (!phases) return;
  await runSteps(release, phases);
  if (work.lastActions?.length) await progress.track(name, () => perform(work.lastActions ?? []));
}

/** A step that is decided as it starts may have other phases, helpers and objects to prune than the run first saw. */
function takeDecision(
  { outline, progress }: LockedRelease,
  step: string,
  decided: NonNullable<ActionResult['decided']>,
  kept: string[] = [],
): StepOutline[] {
  outline.helpers ??= decided.helpers;
  outline.leaving = decided.leaving ?? outline.leaving;
  outline.kept = [...new Set([...outline.kept, ...kept])];
  progress.replan(step, decided);
  return decided.phases;
}

/** 0.1.0's outlines list no actions: every step is applied, and some then capture files. */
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

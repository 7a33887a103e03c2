import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import type { Activities, StepOutline, Ticket } from '../activities/index.js';
import { inDependencyOrder } from '../plan/graph.js';
import { runErrorIn, StepFailed } from '../protocol/failures.js';
import { count } from '../protocol/text.js';
import type { Approvals } from './approvals.js';
import { asCancellation, local, regular } from './calls.js';
import { persevere } from './deadline.js';
import type { Tracker } from './tracker.js';

export interface Crew {
  ticket: Ticket;
  tracker: Tracker;
  approvals: Approvals;
}

/** Far below the 2,000 pending activities at which Temporal would stall the run. */
const MOST_IN_FLIGHT = 250;
/** While a local activity runs, no other step's activity can be scheduled, so it does not wait for long. */
const PATIENCE_MS = 250;

/** Starts each step the moment that all it needs is ready. The first failure stops the others. */
export async function runSteps(steps: StepOutline[], crew: Crew): Promise<void> {
  const scope = new CancellationScope();
  const errors: unknown[] = [];
  const ends = new Map<string, Promise<void>>();
  let inFlight = 0;

  const start = async (step: StepOutline): Promise<void> => {
    await Promise.all(step.needs.flatMap((need) => ends.get(need) ?? []));
    try {
      while (inFlight >= MOST_IN_FLIGHT) await condition(() => inFlight < MOST_IN_FLIGHT);
      if (errors.length > 0) return;
      inFlight++;
      await runStep(step, crew).finally(() => inFlight--);
    } catch (error) {
      errors.push(error);
      scope.cancel();
    }
  };
  await scope.run(async () => {
    for (const step of inDependencyOrder(steps)) ends.set(step.name, start(step));
    await Promise.all(ends.values());
  });
  if (errors.length > 0) throw errors[0];
}

async function runStep({ name, summary, work }: StepOutline, { ticket, tracker, approvals }: Crew): Promise<void> {
  if (!work) return;
  const { timeoutMs, approval, isHelper, isLarge, filesToCapture } = work;
  const task = { ticket, step: name };
  await tracked(name, tracker, async () => {
    if (approval !== undefined) {
      tracker.set(name, 'approval', approval || undefined);
      await approvals.of(name, ticket);
      tracker.set(name, 'running');
    }
    const applying = (isLarge ? regular : local)(`${isHelper ? 'Create helper' : 'Apply'} ${name}: ${summary}`);
    const apply = applying[`${isHelper ? 'createHelper' : 'apply'} ${name}`] as Activities['wait'];
    const { waiting, applied, warnings } = await apply({ ...task, patienceMs: PATIENCE_MS });
    tracker.warn(warnings);
    if (waiting)
      await persevere(
        { activity: 'wait', summary: `Wait for ${name}: ${summary}`, task: { ...task, applied }, timeoutMs },
        tracker,
      );
    if (filesToCapture) {
      await persevere(
        { activity: 'captureFiles', summary: `Capture ${count(filesToCapture, 'file')} from ${name}`, task, timeoutMs },
        tracker,
      );
    }
  });
}

/** Keeps the state of a step, or of a stage, in line with how its work goes. */
export async function tracked(name: string, tracker: Tracker, work: () => Promise<unknown>): Promise<void> {
  tracker.set(name, 'running');
  try {
    await work();
    tracker.set(name, 'ready');
  } catch (error) {
    const known = runErrorIn(error);
    if (known instanceof StepFailed) tracker.set(name, 'failed', known.failure.cause);
    else tracker.set(name, known || isCancellation(asCancellation(error)) ? 'stopped' : 'failed');
    throw error;
  }
}

import type { StepFailure } from '../protocol/failures.js';
import type { Problem } from '../protocol/problems.js';
import { truncated } from '../protocol/text.js';
import type { PlannedStep } from '../protocol/workflows.js';
import type { RunOutline, StepAction, StepOutline } from './contract.js';
import type { Mask, Masks } from './model/mask.js';

// All text leaves the engine through these functions, which hide secret values and bound its length.

const LONGEST_TEXT = 4000;

export function safeText(text: string, mask: Mask): string {
  return truncated(mask(text), LONGEST_TEXT);
}

export function safeProblems(problems: Problem[], { text }: Masks): Problem[] {
  return problems.map(({ message, path, ...place }) => ({
    ...place,
    ...(path && { path: path.map((key) => (typeof key === 'string' ? text(key) : key)) }),
    message: safeText(message, text),
  }));
}

export function safeFailure(
  { object, pod, cause, events, logs, ...rest }: StepFailure,
  { text, parameters }: Masks,
): StepFailure {
  return {
    ...rest,
    ...(object && { object: parameters(object) }),
    ...(pod && { pod: parameters(pod) }),
    cause: safeText(cause, text),
    ...(events && { events: events.map(text) }),
    ...(logs && { logs: logs.map(text) }),
  };
}

/** The names of steps and activities are left as they are, since the workflow goes by them. */
export function safeOutline(outline: RunOutline, masks: Masks): RunOutline {
  const { steps, helpers, leaving, kept, notUndone, warnings } = outline;
  const { parameters } = masks;
  return {
    ...outline,
    ...(helpers && { helpers: parameters(helpers) }),
    ...(leaving && { leaving: parameters(leaving) }),
    kept: kept.map(parameters),
    notUndone: notUndone.map(parameters),
    notRolledOut: outline.notRolledOut?.map(parameters),
    steps: steps.map((step) => safeStep(step, masks)),
    warnings: safeProblems(warnings, masks),
  };
}

export function safePlannedSteps<Step extends PlannedStep>(steps: Step[], { text, parameters }: Masks): Step[] {
  return steps.map((step) => ({
    ...step,
    summary: parameters(step.summary),
    changes: step.changes.map((change) => ({
      ...change,
      object: parameters(change.object),
      ...(change.note && { note: safeText(change.note, text) }),
    })),
  }));
}

function safeStep({ summary, work, phases, ...step }: StepOutline, masks: Masks): StepOutline {
  const summarized = <T extends { summary: string }>(each: T): T => ({
    ...each,
    summary: masks.parameters(each.summary),
  });
  const safeAction = (action: StepAction): StepAction =>
    summarized({ ...action, firstTry: action.firstTry && summarized(action.firstTry) });
  return summarized({
    ...step,
    summary,
    phases: phases?.map((phase) => safeStep(phase, masks)),
    work: work && {
      ...work,
      actions: work.actions?.map(safeAction),
      lastActions: work.lastActions?.map(safeAction),
      approval: work.approval && safeText(work.approval, masks.text),
    },
  });
}

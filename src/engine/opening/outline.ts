import { labelOf } from '../../protocol/objects.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../../protocol/workflows.js';
import { writes } from '../compare/comparer.js';
import type { Opening, Order, StepOutline } from '../contract.js';
import { isNamespace, summaryOf } from '../kinds.js';
import { isHelper } from '../plan-index.js';
import type { Leaving } from './leaving.js';
import type { Survey } from './survey.js';
import type { StepWork } from './work.js';

const LARGE_STEP = 50;
/** Keeps a result within Temporal's limit on payloads. */
const MOST_LISTED = 1000;

export function revisionAfter({ history, isNew }: Survey): number {
  return (history.at(-1)?.number ?? 0) + (isNew ? 1 : 0);
}

/** What the workflow needs to know of a survey. */
export function openingOf(survey: Survey, order: Order): Opening {
  const { steps, leaving, scene, notUndone, isNew, deletesNamespace } = survey;
  const { options } = order;
  const helpers = steps.filter(({ step, isActive }) => isActive && isHelper(step)).flatMap(({ step }) => step.objects);
  const going = options.keepObjects ? leaving : leaving.filter(({ keptBecause }) => !keptBecause);
  const kept = leaving.filter((each) => (options.keepObjects || each.keptBecause) && !goesWithNamespace(survey, each));
  return {
    revision: revisionAfter(survey),
    changed: isNew,
    steps: steps.map((work) => outlineOf(work, order)),
    ...(helpers.length > 0 && { helpers: summaryOf(helpers) }),
    ...(going.length > 0 && { leaving: summaryOf(going.map(({ entry }) => entry)) }),
    deleted: options.keepObjects ? 0 : going.length,
    kept: kept.slice(0, MOST_LISTED).map(({ entry }) => labelOf(entry)),
    notUndone: notUndone.slice(0, MOST_LISTED),
    ...(deletesNamespace && { deletesNamespace: true }),
    ...(!scene.index.plan.spec.outputs && { outputs: {} }),
    warnings: scene.session.warnings,
  };
}

export function goesWithNamespace({ deletesNamespace, scene }: Survey, { entry }: Leaving): boolean {
  return deletesNamespace && (isNamespace(entry) ? entry.name : entry.namespace) === scene.session.release.namespace;
}

export function stepSummary({ step }: StepWork): string {
  if (step.objects.length > 0) return summaryOf(step.objects);
  return step.waitFor ? summaryOf(step.waitFor) : step.approval ? 'approval' : 'no objects';
}

function outlineOf(work: StepWork, { verb, options }: Order): StepOutline {
  const { step, changes, isActive, mustCapture, loses } = work;
  const outline = { name: step.name, needs: step.needs, summary: stepSummary(work) };
  if (!isActive) return outline;
  const asksApproval = step.approval && verb !== 'rollback' && (loses || changes.length === 0 || changes.some(writes));
  return {
    ...outline,
    work: {
      timeoutMs: toMilliseconds(step.timeout ?? options.timeout ?? DEFAULT_TIMEOUT),
      ...(isHelper(step) && { isHelper: true }),
      ...(step.objects.length > LARGE_STEP && { isLarge: true }),
      ...(asksApproval && { approval: typeof step.approval === 'string' ? step.approval : '' }),
      ...(mustCapture && { filesToCapture: step.capture?.paths.length }),
    },
  };
}

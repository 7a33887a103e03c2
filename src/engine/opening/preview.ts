import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { STAGES } from '../../protocol/progress.js';
import type { Action, PlannedChange, PlannedStep } from '../../protocol/workflows.js';
import { ANNOTATIONS } from '../../release/marks.js';
import { writes } from '../compare/comparer.js';
import type { Order } from '../contract.js';
import { isNamespace, summaryOf } from '../kinds.js';
import { isHelper } from '../plan-index.js';
import { goesWithNamespace, stepSummary } from './outline.js';
import type { Survey } from './survey.js';

/** A change, with the objects from which a diff is drawn. They are not masked. */
export interface DetailedChange extends PlannedChange {
  before?: KubeObject;
  after?: KubeObject;
}

export type DetailedStep = Omit<PlannedStep, 'changes'> & { changes: DetailedChange[] };

const MOST_CHANGES = 3000;

export function detailedSteps(survey: Survey, order: Order): DetailedStep[] {
  const { steps, scene, deletesNamespace } = survey;
  const planned = steps.map((work): DetailedStep => {
    const changes = (work.isActive ? work.changes : [])
      .filter(writes)
      .map(({ action, object, manifest, outcome, live, note }) => {
        const notes = [
          object.metadata.annotations?.[ANNOTATIONS.description],
          note,
          isHelper(work.step) && 'temporary',
        ];
        const text = scene.index.mask(notes.filter(Boolean).join('; '));
        // A new object is shown as written. A changed one needs the server's defaults, since the old one has them.
        const after = action === 'update' || action === 'adopt' ? (outcome ?? manifest) : manifest;
        return { action: action as Action, object: labelOf(object), ...(text && { note: text }), before: live, after };
      });
    return { name: work.step.name, needs: work.step.needs, summary: stepSummary(work), changes };
  });
  const deletions = deletionsOf(survey, order);
  if (order.verb !== 'destroy') return [...planned, ...deletions];
  const object = `Namespace ${order.release.namespace}`;
  const last: DetailedStep = {
    name: STAGES.namespace,
    needs: [],
    summary: object,
    changes: [{ action: 'delete', object, note: 'with all that is in it' }],
  };
  return [...deletions, ...planned, ...(deletesNamespace ? [last] : [])];
}

function deletionsOf(survey: Survey, { verb, options }: Order): DetailedStep[] {
  const leaving = survey.leaving.filter((each) => !(isNamespace(each.entry) && goesWithNamespace(survey, each)));
  const changes = leaving
    .toSorted((a, b) => b.entry.order - a.entry.order)
    .map((each): DetailedChange => {
      const object = labelOf(each.live);
      if (options.keepObjects) return { action: 'keep', object };
      if (!each.keptBecause) return { action: 'delete', object, before: each.live };
      return goesWithNamespace(survey, each)
        ? { action: 'delete', object, note: 'with the namespace' }
        : { action: 'keep', object, note: each.keptBecause };
    });
  const name = verb === 'destroy' ? STAGES.delete : STAGES.prune;
  return leaving.length > 0
    ? [{ name, needs: [], summary: summaryOf(leaving.map(({ entry }) => entry)), changes }]
    : [];
}

/** The same steps in a form that is fit for the history: no content, and a bounded length. */
export function plannedSteps(steps: DetailedStep[]): PlannedStep[] {
  const total = steps.reduce((sum, { changes }) => sum + changes.length, 0);
  const most = total > MOST_CHANGES ? Math.ceil(MOST_CHANGES / steps.length) : total;
  return steps.map(({ changes, ...step }) => ({
    ...step,
    changes: changes.slice(0, most).map(({ before, after, ...change }) => change),
    ...(changes.length > most && { omitted: changes.length - most }),
  }));
}

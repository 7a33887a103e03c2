import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { STAGES } from '../../protocol/progress.js';
import type { Action, PlannedChange, PlannedStep } from '../../protocol/workflows.js';
import { ANNOTATIONS } from '../../release/marks.js';
import { writes } from '../compare/comparer.js';
import type { Order } from '../contract.js';
import { summaryOf } from '../kinds.js';
import { isHelper } from '../plan-index.js';
import { stepSummary } from './outline.js';
import type { Survey } from './survey.js';

/** A change, with the objects from which a diff is drawn. They are not masked. */
export interface DetailedChange extends PlannedChange {
  before?: KubeObject;
  after?: KubeObject;
}

export type DetailedStep = Omit<PlannedStep, 'changes'> & { changes: DetailedChange[] };

const MOST_CHANGES = 3000;

export function detailedSteps({ steps, leaving, scene }: Survey, { verb, options }: Order): DetailedStep[] {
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
  if (leaving.length === 0) return planned;
  const changes = leaving
    .toSorted((a, b) => b.entry.order - a.entry.order)
    .map(({ live, keptBecause }): DetailedChange => {
      const object = labelOf(live);
      if (options.keepObjects) return { action: 'keep', object };
      return keptBecause ? { action: 'keep', object, note: keptBecause } : { action: 'delete', object, before: live };
    });
  const summary = summaryOf(leaving.map(({ entry }) => entry));
  if (verb === 'destroy') return [{ name: STAGES.delete, needs: [], summary, changes }, ...planned];
  return [...planned, { name: STAGES.prune, needs: [], summary, changes }];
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

import { isSecret } from '../../plan/late-values.js';
import type { Step } from '../../plan/schema.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { formatPath } from '../../protocol/problems.js';
import { MOST_LISTED_CHANGES, STAGES, type ChangeList, type ListedChange } from '../../protocol/progress.js';
import { truncated } from '../../protocol/text.js';
import type { ChangeAction, PlannedChange, PlannedStep } from '../../protocol/workflows.js';
import { ANNOTATIONS, BOOKKEEPING } from '../../release/marks.js';
import { changedFields, contentOf, type FieldChange } from '../model/fields.js';
import { isNamespace, stepSummary, summaryOf } from '../model/kinds.js';
import { maskData, type Mask } from '../model/mask.js';
import { isGate, isHelper } from '../model/plan-index.js';
import { writes, type Change } from './compare.js';
import { describeKeeping } from './deletion.js';
import type { Goal } from './goal.js';
import type { Decision } from './index.js';
import { goesWithNamespace } from './outline.js';
import type { DryRuns } from './snapshot.js';
import type { Undecided } from './unknowns.js';

/** A change, with the objects from which a diff is drawn. They are not masked. */
export interface DetailedChange extends PlannedChange {
  before?: KubeObject;
  after?: KubeObject;
}

export type DetailedStep = Omit<PlannedStep, 'changes'> & { changes: DetailedChange[] };

const UNDECIDED_BECAUSE: Record<Undecided, string> = {
  value: 'it uses a value that is known only after an earlier step',
  lookup: 'its chart looks up what may change before then',
  'earlier-step': 'what it restarts or runs again depends on an earlier step',
};

const MOST_CHANGES = 3000;

/** A decision's changes, in the order in which the run would make them. */
export function detailedSteps(goal: Goal, decision: Decision, dryRuns: DryRuns): DetailedStep[] {
  const detailed = ({ key, step, action, object, manifest, live, note }: Change): DetailedChange => {
    const notes = [
      object.metadata.annotations?.[ANNOTATIONS.description],
      note,
      step.hook && `${step.hook} hook`,
      isGate(step) && 'gate',
      isHelper(step) && 'temporary',
    ];
    const text = notes.filter(Boolean).join('; ');
    // A new object is shown as written. A changed one needs the server's defaults, since the old one has them.
    const after = action === 'update' || action === 'adopt' ? (dryRuns.get(key)?.result ?? manifest) : manifest;
    return {
      action: action as ChangeAction,
      object: labelOf(object),
      ...(text && { note: text }),
      before: live,
      after,
    };
  };
  const unknownIn = ({ name }: Step): Pick<DetailedStep, 'unknown'> | undefined => {
    // A chart that has refused the run will not be decided later.
    if (goal.failures.has(name) && !decision.unknowns.postponed.has(name)) return undefined;
    const because = decision.unknowns.steps.get(name);
    return because && { unknown: UNDECIDED_BECAUSE[because] };
  };
  // The phases that a postponed chart last had say nothing of this run.
  const planned = decision.steps
    .filter(({ step }) => !step.phaseOf || step.phaseOf === step.name || !goal.index.step(step.phaseOf).isPostponed)
    .map(({ step, runs, changes }) => ({
      name: step.name,
      needs: step.needs,
      summary: stepSummary(step),
      changes: runs ? changes.filter(writes).flatMap((change) => [...(change.claims ?? []), detailed(change)]) : [],
      ...(runs && unknownIn(step)),
    }));
  if (!goal.endsRelease) return [...planned, ...deletionsOf(STAGES.prune, goal, decision)];
  const object = `Namespace ${goal.release.namespace}`;
  const changes: DetailedChange[] = [
    ...decision.strangers.map((each) => ({
      action: 'delete' as const,
      object: labelOf(each),
      note: "not the release's, but in its namespace",
    })),
    { action: 'delete', object, note: 'with all that is in it' },
  ];
  const last = decision.deletesNamespace ? [{ name: STAGES.namespace, needs: [], summary: object, changes }] : [];
  const isEarly = ({ name }: DetailedStep): boolean => goal.index.step(name).hook === 'pre-delete';
  return [
    ...planned.filter(isEarly),
    ...deletionsOf(STAGES.delete, goal, decision),
    ...planned.filter((each) => !isEarly(each)),
    ...last,
  ];
}

function deletionsOf(name: string, goal: Goal, decision: Decision): DetailedStep[] {
  const shown = decision.pruning.filter(
    (each) => !(isNamespace(each.entry) && goesWithNamespace(each, goal, decision)),
  );
  const changes = shown
    .toSorted((a, b) => b.entry.order - a.entry.order)
    .map((each): DetailedChange => {
      const object = labelOf(each.entry);
      if (goal.options.keepObjects) return { action: 'keep', object };
      const isDrained =
        each.entry.members !== undefined && goal.index.steps.get(each.entry.step)?.members && !goal.endsRelease;
      if (!each.keptBecause)
        return { action: 'delete', object, before: each.live, ...(isDrained && { note: 'removes its members' }) };
      return goesWithNamespace(each, goal, decision)
        ? { action: 'delete', object, note: 'with the namespace' }
        : { action: 'keep', object, note: describeKeeping(each.keptBecause) };
    });
  return shown.length > 0 ? [{ name, needs: [], summary: summaryOf(shown.map(({ entry }) => entry)), changes }] : [];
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

const MOST = { changes: MOST_LISTED_CHANGES, fields: 6, value: 80, path: 160 };

/** What a run changes, for its page and its approvers. If not all fits, deletions and gated steps are what stays. */
export function changeListOf(steps: DetailedStep[], gated: ReadonlySet<string>, mask: Mask): ChangeList {
  const all = steps.flatMap(({ name, changes }) => changes.map((change) => ({ step: name, ...change })));
  const rank = ({ step, action }: ListedChange): number =>
    action === 'delete' || action === 'replace' ? 0 : gated.has(step) ? 1 : 2;
  const shown = new Set(all.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST.changes));
  const listed = ({ before, after, note, ...change }: DetailedChange & { step: string }): ListedChange => {
    const isEdit = before && after && (change.action === 'update' || change.action === 'adopt');
    return {
      ...change,
      note: note && truncated(note, MOST.path),
      ...(isEdit && { fields: describeFields(before, after, mask) }),
    };
  };
  const unknown = steps
    .flatMap(({ name, unknown }) => (unknown ? { step: name, because: unknown } : []))
    .slice(0, MOST.changes);
  return {
    listed: all.filter((change) => shown.has(change)).map(listed),
    total: all.length,
    ...(unknown.length > 0 && { unknown }),
  };
}

/** `spec.replicas: 2 → 3`. Of a Secret, and of long values, it says only that they change. */
export function describeFields(before: KubeObject, after: KubeObject, mask: Mask): string[] {
  const fields = changedFields(contentOf(before), contentOf(after)).filter(
    ({ path }) => !BOOKKEEPING.includes(String(path.at(-1))),
  );
  const describe = ({ path, from, to }: FieldChange): string => {
    const name = truncated(formatPath(path.map((key) => (typeof key === 'string' ? mask(key) : key))), MOST.path);
    const [old, next] = [from, to].map((value) =>
      value === undefined ? 'nothing' : JSON.stringify(maskData(value, mask)),
    );
    const isShown = !isSecret(after) && old !== next && Math.max(old?.length ?? 0, next?.length ?? 0) <= MOST.value;
    return isShown
      ? `${name}: ${old} → ${next}`
      : `${name}: ${from === undefined ? 'added' : to === undefined ? 'removed' : 'changed'}`;
  };
  const rest = fields.length > MOST.fields ? [`and ${fields.length - MOST.fields} more fields`] : [];
  return [...fields.slice(0, MOST.fields).map(describe), ...rest];
}

import { keyOf, labelOf, type KubeObject } from '../protocol/objects.js';
import { detailedSteps, type DetailedChange, type DetailedStep } from './decide/preview.js';
import { spelledAs, within } from './model/fields.js';
import type { StoredPlan } from './model/plan-index.js';
import type { PlannedRun } from './planner.js';
import type { ReleaseAccess } from './release-access.js';

/** The objects whose writes the API server would not try, because the caller may only read. */
export function uncheckedIn({ decision, dryRuns }: PlannedRun): string[] {
  const changes = decision.steps.flatMap((step) => step.changes);
  return changes.filter(({ key }) => dryRuns.get(key)?.isForbidden).map(({ object }) => labelOf(object));
}

/**
 * A decision's changes, fit to be compared field by field. Where no dry run has added the server's defaults to the new
 * object, the old one is cut down to the fields that this Plan or the last one writes.
 */
export async function comparableSteps(
  access: ReleaseAccess,
  { goal, snapshot, decision, dryRuns }: PlannedRun,
): Promise<DetailedStep[]> {
  const steps = detailedSteps(goal, decision, dryRuns);
  const isUntried = ({ action, after }: DetailedChange): boolean =>
    (action === 'update' || action === 'adopt') && after !== undefined && !dryRuns.get(keyOf(after))?.result;
  if (!steps.some(({ changes }) => changes.some(isUntried))) return steps;

  const last = snapshot.history.at(-1);
  const stored = last && (await access.store.find<StoredPlan>(last.plan));
  const written = new Map(stored?.plan.spec.steps.flatMap(({ objects }) => objects.map((each) => [keyOf(each), each])));
  const cut = (change: DetailedChange): DetailedChange => {
    const { before, after } = change;
    if (!before || !after || !isUntried(change)) return change;
    const earlier = written.get(keyOf(after));
    // The server keeps a Secret's `stringData` in `data`.
    return {
      ...change,
      before: within(spelledAs(before, after), after, earlier, { data: earlier?.stringData ?? {} }) as KubeObject,
    };
  };
  return steps.map((step) => ({ ...step, changes: step.changes.map(cut) }));
}

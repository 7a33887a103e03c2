import { isNamedIn } from '../../plan/phases.js';
import { suggestion } from '../../plan/suggest.js';
import { labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { Entry } from '../../release/record.js';
import { rolls } from '../model/kinds.js';
import { isHelper, type PlanItem } from '../model/plan-index.js';
import { writes } from './compare.js';
import type { Goal } from './goal.js';
import type { Decision } from './index.js';
import { nextRevision, type Entries } from './ownership.js';
import type { Snapshot } from './snapshot.js';
import { differs } from './steps.js';

/** The workloads that a restart is for. A module's name stands for its steps. */
function workloadsOf({ index }: Goal, name: string): PlanItem[] {
  const isModule = index.steps.get(name)?.endsModule;
  const steps = [...index.steps.values()].filter(
    (step) => isNamedIn([name], step) || (isModule && step.name.startsWith(`${name}.`)),
  );
  return steps.flatMap((step) => (isHelper(step) ? [] : index.itemsOf(step))).filter(({ object }) => rolls(object));
}

/** A restart is a mark in the pod template. It stays on record, since taking it away would restart the pods again. */
export function decideRestarts(
  goal: Goal,
  snapshot: Snapshot,
  entries: Entries,
): { entries: Entries; problems: Problem[] } {
  const names = goal.onlyRestarts && !goal.starting ? (goal.options.steps ?? []) : [];
  const marked = names
    .flatMap((name) => workloadsOf(goal, name))
    .map(({ key }): [string, Entry] => [key, { ...(entries[key] as Entry), restartedIn: nextRevision(snapshot) }]);
  const problems = names
    .filter((name) => workloadsOf(goal, name).length === 0)
    .map((name) => ({
      message: goal.index.steps.has(name)
        ? `step ${name} has no Deployment, StatefulSet or DaemonSet to restart`
        : `no step is named "${name}"${suggestion(name, goal.index.steps.keys())}`,
    }));
  return { entries: marked.length > 0 ? { ...entries, ...Object.fromEntries(marked) } : entries, problems };
}

/** A restart applies the release's Plan, and must not undo someone's hotfix on the way. Takes the decision to restart nothing. */
export function restartProblems({ steps }: Decision): Problem[] {
  const changed = steps.filter(differs).flatMap(({ changes }) => changes.filter(writes));
  const objects = listSome(changed.map(({ object }) => labelOf(object)));
  return changed.length > 0
    ? [{ message: `a restart changes nothing else, and ${objects} would change; deploy or roll back first` }]
    : [];
}

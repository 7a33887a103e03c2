import type { Diff } from '../../inspect/diff.js';
import type { Problem } from '../../protocol/problems.js';
import { byTargets, inAnyNamespace, withoutNamespace } from '../text.js';

export interface RolloutDiff {
  /** Whether a deploy would change any target that could be reached. */
  changed: boolean;
  /** Targets whose changes differ in nothing but their namespace. The steps are the first one's. */
  groups: { targets: string[]; changed: boolean; steps: Diff['steps'] }[];
  unreachable: { target: string; reason: string }[];
  problems: Problem[];
  warnings: Problem[];
}

export type TargetDiff = { name: string; namespace: string } & ({ diff: Diff } | { outage: string });

export function groupDiffs(targets: TargetDiff[], ofRollout: Problem[] = []): RolloutDiff {
  const reached = targets.filter((target) => 'diff' in target);
  const groups = new Map<string, RolloutDiff['groups'][number]>();
  for (const { name, namespace, diff } of reached) {
    const anywhere = ({ object, diff: lines, ...change }: Diff['steps'][number]['changes'][number]): unknown[] => [
      change,
      withoutNamespace(object, namespace),
      lines?.replaceAll(`namespace: ${namespace}\n`, ''),
    ];
    const key = JSON.stringify(diff.steps.map(({ changes, ...step }) => [step, changes.map(anywhere)]));
    const group = groups.get(key) ?? { targets: [], changed: diff.changed, steps: diff.steps };
    groups.set(key, { ...group, targets: [...group.targets, name] });
  }
  return {
    changed: reached.some(({ diff }) => diff.changed),
    groups: [...groups.values()],
    unreachable: targets.flatMap((target) =>
      'outage' in target ? { target: target.name, reason: target.outage } : [],
    ),
    problems: byTargets(reached.map(({ name, diff }) => [name, diff.problems])),
    warnings: [
      ...ofRollout,
      ...byTargets(reached.map(({ name, namespace, diff }) => [name, inAnyNamespace(diff.warnings, namespace)])),
    ],
  };
}

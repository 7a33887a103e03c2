import { valueAt } from '../../collections.js';
import { ownerOf } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { jsonIn } from '../../readiness/measurements.js';
import { ANNOTATIONS } from '../../release/marks.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { isDeployment, isStatefulSet } from './kinds.js';
import { PlanIndex, type PlanItem } from './plan-index.js';
import { replicasOf, withSpec } from './pod-spec.js';
import { firstOrdinalOf, isNamedFor } from './stateful-sets.js';

/** A larger roll would not fit a workflow's history. */
export const MOST_MEMBERS = 2000;

/** A StatefulSet's pods are members, and a Deployment of one replica is one. */
export function hasMembers({ step, object, live }: Pick<PlanItem, 'step' | 'object'> & { live?: KubeObject }): boolean {
  const isSingle = [object, live].every((each) => (replicasOf(each) ?? 1) <= 1);
  return step.members !== undefined && (isStatefulSet(object) || (isDeployment(object) && isSingle));
}

/** The workloads that have left a step with members, and are to be pruned. */
export function leavingWorkloads(
  index: PlanIndex,
  step: Step,
  entries: ReleaseRecord['objects'],
): [key: string, entry: Entry][] {
  return Object.entries(entries).filter(
    ([key, entry]) =>
      entry.members !== undefined && entry.step === ownerOf(step) && !entry.kept && !index.items.has(key),
  );
}

/** How many members a workload has, counting those that someone has merely scaled away, and how many it is to have. */
export function sizesOf(
  manifest: KubeObject,
  live: KubeObject | undefined,
  entry: Entry | undefined,
): { has: number; wants: number } {
  const wants = replicasOf(manifest) ?? replicasOf(live) ?? 1;
  return { has: Math.max(replicasOf(live) ?? 0, Math.min(entry?.members ?? 0, wants)), wants };
}

/** The names of a workload's members, from one place up to another. */
export function memberNames(workload: KubeObject, from: number, to: number): string[] {
  const { name } = workload.metadata;
  return Array.from({ length: to - from }, (_, index) =>
    isStatefulSet(workload) ? `${name}-${firstOrdinalOf(workload) + from + index}` : name,
  );
}

/** The claims that new members of a StatefulSet would mount, and that are there already. */
export function claimsOfMembers(set: KubeObject, members: string[], claims: KubeObject[]): KubeObject[] {
  return claims.filter(
    ({ metadata: { name, namespace } }) =>
      namespace === set.metadata.namespace &&
      isNamedFor(set, name) &&
      members.some((member) => name.endsWith(`-${member}`)),
  );
}

/** Under `OnDelete`, Kubernetes replaces no pod by itself, whether or not a worker runs. */
export function heldFromRolling(set: KubeObject): KubeObject {
  const own = valueAt(set, ['spec', 'updateStrategy']) ?? {};
  const annotations = { [ANNOTATIONS.updateStrategy]: JSON.stringify(own), ...set.metadata.annotations };
  return { ...withSpec(set, { updateStrategy: { type: 'OnDelete' } }), metadata: { ...set.metadata, annotations } };
}

/** A merge patch for the `spec` of a StatefulSet that was held from rolling. */
export function ownStrategyOf({ metadata }: KubeObject): object | undefined {
  const own = jsonIn(metadata.annotations?.[ANNOTATIONS.updateStrategy] ?? '');
  return isMapping(own) ? { updateStrategy: { type: null, ...own } } : undefined;
}

export function gatesScaling({ members }: Step): boolean {
  return Boolean(members?.beforeAdd ?? members?.beforeRemove ?? members?.mayRemove);
}

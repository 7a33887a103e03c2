import { groupBy } from '../../collections.js';
import type { Selection } from '../../kube/kube.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import { currentPodsOf } from '../../readiness/current-pods.js';
import { readinessOf } from '../../readiness/kinds.js';
import { containersOf, type Pod } from '../../readiness/pod.js';
import { conditionIf } from '../../readiness/status.js';
import type { Roll, RolledWorkload } from '../../release/record.js';
import { isDeployment, isStatefulSet } from '../model/kinds.js';
import { replicasOf } from '../model/pod-spec.js';
import { firstOrdinalOf } from '../model/stateful-sets.js';

/** One member of a step, as the cluster has it now. */
export interface Member {
  /** Its workload's key, and for a StatefulSet its ordinal. */
  id: string;
  name: string;
  ordinal: number;
  key: string;
  workload: RolledWorkload;
  live?: KubeObject;
  pod?: Pod;
  /** One that `has-left` is no longer wanted by its workload, and its pod is still stopping. */
  course: 'stays' | 'joins' | 'leaves' | 'has-left';
  isOutdated: boolean;
  /** It has a pod that is ready. */
  isUp: boolean;
  /** And Kubernetes has nothing more to do to it. */
  isSettled: boolean;
}

export interface Cast {
  workloads: KubeObject[];
  pods: KubeObject[];
  replicaSets: KubeObject[];
}

/** The kinds that a roll's members are made of, in each of their namespaces. */
export function selectionsOf({ workloads }: Pick<Roll, 'workloads'>): Record<keyof Cast, Selection[]> {
  const refs = Object.values(workloads);
  const distinct = (all: Selection[]): Selection[] => [
    ...new Map(all.map((each) => [`${each.kind}/${each.namespace}`, each])).values(),
  ];
  return {
    workloads: distinct(refs.map(({ apiVersion, kind, namespace }) => ({ apiVersion, kind, namespace }))),
    pods: distinct(refs.map(({ namespace }) => ({ apiVersion: 'v1', kind: 'Pod', namespace }))),
    replicaSets: distinct(
      refs.filter(isDeployment).map(({ namespace }) => ({ apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace })),
    ),
  };
}

/** Every member, in the order of the Plan and of their ordinals. */
export function lineupOf({ workloads }: Pick<Roll, 'workloads'>, cast: Cast): Member[] {
  const byKey = new Map(cast.workloads.map((each) => [keyOf(each), each]));
  const byOwner = groupBy(
    [...cast.pods, ...cast.replicaSets],
    ({ metadata }) => metadata.ownerReferences?.[0]?.uid ?? 'none',
  );
  const ownedBy = (owner?: KubeObject): KubeObject[] => byOwner.get(owner?.metadata.uid ?? '') ?? [];

  return Object.entries(workloads).flatMap(([key, workload], place) => {
    const live = byKey.get(key);
    const subject = { key, workload, live };
    if (isStatefulSet(workload)) return membersOfSet(subject, ownedBy(live));
    const replicaSets = ownedBy(live);
    return memberOfDeployment({ ...subject, ordinal: place }, replicaSets, replicaSets.flatMap(ownedBy));
  });
}

type Subject = Pick<Member, 'key' | 'workload' | 'live'>;

function courseOf(place: number, { workload, live }: Subject): Member['course'] {
  const has = replicasOf(live) ?? 0;
  if (place < has) return place < (workload.size ?? has) ? 'stays' : 'leaves';
  return place < (workload.size ?? has) ? 'joins' : 'has-left';
}

function membersOfSet(subject: Subject, pods: KubeObject[]): Member[] {
  const { key, workload, live } = subject;
  const first = firstOrdinalOf(live);
  const byOrdinal = new Map(pods.map((pod) => [Number(pod.metadata.name.split('-').at(-1)), pod as Pod]));
  const length = Math.max(
    replicasOf(live) ?? 0,
    workload.size ?? 0,
    ...[...byOrdinal.keys()].map((each) => each - first + 1),
  );
  return Array.from({ length }, (_, place): Member => {
    const [ordinal, pod] = [first + place, byOrdinal.get(first + place)];
    const isThere = pod !== undefined && !pod.metadata.deletionTimestamp;
    const isOutdated =
      isThere &&
      workload.revision !== undefined &&
      pod.metadata.labels?.['controller-revision-hash'] !== workload.revision;
    const name = `${workload.name}-${ordinal}`;
    return {
      ...subject,
      id: `${key}/${ordinal}`,
      name,
      ordinal,
      pod,
      course: courseOf(place, subject),
      isOutdated,
      isUp: isUp(pod),
      isSettled: isUp(pod),
    };
  }).filter(({ course, pod }) => course !== 'has-left' || pod);
}

function memberOfDeployment(
  subject: Subject & Pick<Member, 'ordinal'>,
  replicaSets: KubeObject[],
  pods: KubeObject[],
): Member[] {
  const { key, workload, live } = subject;
  const running = (pods as Pod[]).filter(({ status }) => status?.phase !== 'Failed');
  const course = courseOf(0, subject);
  if (course === 'has-left' && running.length === 0) return [];
  const isOutdated = live !== undefined && live.metadata.generation === workload.oldGeneration;
  const current = live && !isOutdated ? (currentPodsOf(live, { pods: running, replicaSets }) as Pod[]) : running;
  const pod = current.find(isUp) ?? current[0];
  const isSettled = isUp(pod) && (isOutdated || readinessOf(live as KubeObject).state === 'ready');
  return [{ ...subject, id: key, name: workload.name, pod, course, isOutdated, isUp: running.some(isUp), isSettled }];
}

function isUp(pod: Pod | undefined): boolean {
  return pod !== undefined && !pod.metadata.deletionTimestamp && conditionIf(pod, 'Ready') !== undefined;
}

/** Whether the roll has yet to restart, add or remove it. */
export function isPending({ course, isOutdated }: Member): boolean {
  return course === 'joins' || course === 'leaves' || (course === 'stays' && isOutdated);
}

/** Changes whenever a member starts anew, in another pod or in the same. */
export function incarnationOf({ pod }: Member): string {
  const restarts = pod ? containersOf(pod).reduce((sum, { restartCount = 0 }) => sum + restartCount, 0) : 0;
  return `${pod?.metadata.uid?.slice(0, 8)}.${restarts}`;
}

/** The members that are to restart, group by group: a StatefulSet's from the highest ordinal down, and known leaders last. */
export function restartOrder(
  lineup: Member[],
  { inHand, leaders }: Roll,
  groupOf: (member: Member) => string,
): Member[][] {
  const outdated = lineup.filter(({ course, isOutdated }) => course === 'stays' && isOutdated);
  const ordered = [...groupBy(outdated, ({ key }) => key).values()].flatMap((members) => members.toReversed());
  const [leading, begun] = [new Set(leaders), new Set(inHand)];
  const rank = (group: Member[]): number =>
    group.some(({ id }) => leading.has(id)) ? 2 : group.some(({ id }) => begun.has(id)) ? 0 : 1;
  return [...groupBy(ordered, groupOf).values()].sort((a, b) => rank(a) - rank(b));
}

import { groupKindOf, type KindRef, type KubeObject } from '../protocol/objects.js';
import { statusOf, unobserved } from './status.js';

interface Candidates {
  pods: Iterable<KubeObject>;
  replicaSets: Iterable<KubeObject>;
}

type Templated = KubeObject<{ template?: { metadata?: { labels?: Record<string, string> }; spec?: unknown } }>;
type Finder = (workload: KubeObject, all: Candidates) => KubeObject[];

const onceObserved =
  (find: Finder): Finder =>
  (workload, all) =>
    unobserved(workload) ? [] : find(workload, all);

const FINDERS = new Map<string, Finder>([
  ['Pod', (pod) => [pod]],
  ['Job.batch', (job, { pods }) => ownedBy(job, pods)],
  ['ReplicaSet.apps', onceObserved((set, { pods }) => ownedBy(set, pods))],
  ['Deployment.apps', onceObserved(ofDeployment)],
  ['StatefulSet.apps', onceObserved(ofStatefulSet)],
  ['DaemonSet.apps', onceObserved(ofDaemonSet)],
]);

export function hasPods(object: KindRef): boolean {
  return FINDERS.has(groupKindOf(object));
}

/** The pods that run a workload's latest template, and so the only ones that may be blamed for its rollout. */
export function currentPodsOf(workload: KubeObject, all: Candidates): KubeObject[] {
  const pods = FINDERS.get(groupKindOf(workload))?.(workload, all) ?? [];
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}

function ownedBy({ metadata: owner }: KubeObject, objects: Iterable<KubeObject>): KubeObject[] {
  return [...objects].filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === owner.uid));
}

/** By template, as the controller does: under Recreate, the latest revision is the old one until its pods are gone. */
function ofDeployment(deployment: KubeObject, { pods, replicaSets }: Candidates): KubeObject[] {
  const template = templateOf(deployment);
  const [current] = ownedBy(deployment, replicaSets)
    .filter((set) => templateOf(set) === template)
    .sort((a, b) => revisionOf(b) - revisionOf(a));
  return current ? ownedBy(current, pods) : [];
}

/** The API server writes fields in one order, so equal templates give equal text. */
function templateOf(workload: KubeObject): string {
  const { metadata, spec } = (workload as Templated).spec?.template ?? {};
  const { labels, ...rest } = metadata ?? {};
  return JSON.stringify([{ ...labels, 'pod-template-hash': undefined }, rest, spec]);
}

function revisionOf({ metadata }: KubeObject): number {
  return Number(metadata.annotations?.['deployment.kubernetes.io/revision'] ?? 0);
}

function ofStatefulSet(set: KubeObject, { pods }: Candidates): KubeObject[] {
  const revision = statusOf(set).updateRevision;
  return ownedBy(set, pods).filter(({ metadata }) => metadata.labels?.['controller-revision-hash'] === revision);
}

function ofDaemonSet(set: KubeObject, { pods }: Candidates): KubeObject[] {
  const generation = set.metadata.annotations?.['deprecated.daemonset.template.generation'];
  return ownedBy(set, pods).filter(({ metadata }) => metadata.labels?.['pod-template-generation'] === generation);
}

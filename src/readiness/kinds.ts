import { groupKindOf, type KubeObject } from '../protocol/objects.js';
import { byKnownKind } from './custom.js';
import * as infrastructure from './infrastructure.js';
import type { Related } from './status.js';
import { job, pod } from './tasks.js';
import { waiting, type Verdict } from './verdict.js';
import { daemonSet, deployment, replicaSet, statefulSet } from './workloads.js';

/** Each rule declares the spec and status of its own kind, which the API server guarantees. */
type Rule = (object: KubeObject<never, never>, related: Related) => Verdict;

const RULES = new Map<string, Rule>([
  ['Deployment.apps', deployment],
  ['StatefulSet.apps', statefulSet],
  ['DaemonSet.apps', daemonSet],
  ['ReplicaSet.apps', replicaSet],
  ['ReplicationController', replicaSet],
  ['Job.batch', job],
  ['Pod', pod],
  ['PersistentVolumeClaim', infrastructure.claim],
  ['PersistentVolume', infrastructure.volume],
  ['Service', infrastructure.service],
  ['Ingress.networking.k8s.io', infrastructure.ingress],
  ['HorizontalPodAutoscaler.autoscaling', infrastructure.autoscaler],
  ['PodDisruptionBudget.policy', infrastructure.disruptionBudget],
  ['CustomResourceDefinition.apiextensions.k8s.io', infrastructure.definition],
  ['APIService.apiregistration.k8s.io', infrastructure.apiService],
  ['Namespace', infrastructure.namespace],
]);

export function beingDeleted({ metadata: { deletionTimestamp, finalizers = [] } }: KubeObject): Verdict | undefined {
  if (!deletionTimestamp) return undefined;
  return waiting(finalizers.length > 0 ? `being deleted, held by ${finalizers.join(', ')}` : 'being deleted');
}

/** Whether an object, as the API server returned it, is ready, still on its way, or past hope. */
export function readinessOf(object: KubeObject, related: Related = {}): Verdict {
  const rule = RULES.get(groupKindOf(object)) ?? byKnownKind;
  return beingDeleted(object) ?? rule(object as KubeObject<never, never>, related);
}

import type { V1PodStatus } from '@kubernetes/client-node';
import type { KubeObject, StatusContext } from '../../plan/blueprint.js';
import { matchesSelector } from '../../protocol/selectors.js';
import { accessService, autoscalerName, componentsOf, type Component } from './model.js';
import type { DorisSpec } from './spec.js';

type Pod = KubeObject<unknown, V1PodStatus>;
type StatefulSet = KubeObject<{ replicas?: number }, { observedGeneration?: number; updateRevision?: string }>;
type State = 'running' | 'creating' | 'failed';

/** Why a container waits when nothing is wrong. */
const STARTING = ['ContainerCreating', 'PodInitializing'];

export function statusOf(doris: DorisSpec, { name, workloads, pods }: StatusContext): Record<string, unknown> {
  const entries = componentsOf(doris, name).flatMap((component) => {
    const set = workloads.find(({ kind, metadata }) => kind === 'StatefulSet' && metadata.name === component.name);
    const own = pods.filter(({ metadata }) => matchesSelector({ matchLabels: component.selector }, metadata.labels));
    return set
      ? [[`${component.role}Status`, componentStatus(component, set as StatefulSet, own as Pod[])] as const]
      : [];
  });
  return Object.fromEntries(entries);
}

function componentStatus(component: Component, set: StatefulSet, pods: Pod[]): object {
  const { role, spec } = component;
  const named = (state: State): string[] =>
    pods.flatMap((pod) => (stateOf(pod) === state ? pod.metadata.name : [])).sort();
  const failed = named('failed');
  const wanted = set.spec?.replicas ?? 1;
  const current = pods.filter(
    (pod) =>
      stateOf(pod) === 'running' && pod.metadata.labels?.['controller-revision-hash'] === set.status?.updateRevision,
  ).length;
  const settled =
    current === wanted && pods.length === wanted && set.status?.observedGeneration === set.metadata.generation;
  const phase = failed.length > 0 ? 'haveMemberFailed' : settled ? 'available' : 'reconciling';
  // A status is a pure function, so the time comes from the objects.
  const times = [set.metadata.creationTimestamp, ...pods.map((pod) => readyCondition(pod)?.lastTransitionTime)];
  return {
    accessService: role === 'broker' ? undefined : accessService(component),
    runningInstances: named('running'),
    creatingInstances: named('creating'),
    failedInstances: failed,
    componentCondition: {
      subResourceName: component.name,
      phase,
      reason: pods.map(troubleOf).find(Boolean) ?? '',
      message: `${current} of ${wanted} up to date and ready`,
      lastTransitionTime: times.filter(Boolean).sort().at(-1),
    },
    horizontalScaler: spec.autoScalingPolicy && {
      name: autoscalerName(component),
      version: spec.autoScalingPolicy.version,
    },
  };
}

function stateOf(pod: Pod): State {
  if (troubleOf(pod)) return 'failed';
  return readyCondition(pod)?.status === 'True' && !pod.metadata.deletionTimestamp ? 'running' : 'creating';
}

function readyCondition({ status }: Pod): NonNullable<V1PodStatus['conditions']>[number] | undefined {
  return status?.conditions?.find(({ type }) => type === 'Ready');
}

function troubleOf({ status = {}, metadata }: Pod): string | undefined {
  if (metadata.deletionTimestamp) return undefined;
  if (status.phase === 'Failed') return status.reason ?? 'Failed';
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  return containers
    .map(({ state }) => (state?.terminated?.exitCode ? (state.terminated.reason ?? 'Error') : state?.waiting?.reason))
    .find((reason) => reason && !STARTING.includes(reason));
}

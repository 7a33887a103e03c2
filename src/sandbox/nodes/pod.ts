import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject } from '../../protocol/objects.js';

// The library's status types hold Dates, where the wire has strings.

export interface Waiting {
  reason: string;
  message?: string;
}

export interface ContainerState {
  waiting?: Waiting;
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; message?: string; startedAt: string; finishedAt: string };
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState?: ContainerState;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface PodStatus {
  phase: 'Pending' | 'Running' | 'Succeeded' | 'Failed';
  conditions?: Condition[];
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
}

export type Pod = KubeObject<V1PodSpec, PodStatus> & { spec: V1PodSpec; status: PodStatus };

/** What a kubelet would record as a Warning event. */
export interface Warning {
  reason: string;
  message: string;
  container?: string;
}

export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace' };

export function containersOf({ spec }: Pod): V1Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers];
}

export function statusOf(status: PodStatus, container: string): ContainerStatus | undefined {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].find(
    ({ name }) => name === container,
  );
}

export function hasEnded({ phase }: PodStatus): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '');
}

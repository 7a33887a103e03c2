import type { KubeObject } from '../protocol/objects.js';

export interface Termination {
  exitCode: number;
  reason?: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: Termination;
}

export interface ContainerStatus {
  name: string;
  image?: string;
  ready?: boolean;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface PodSpec {
  restartPolicy?: string;
  containers?: unknown[];
  initContainers?: { name: string; restartPolicy?: string }[];
}

interface PodStatus {
  phase?: string;
  reason?: string;
  message?: string;
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
}

export type Pod = KubeObject<PodSpec, PodStatus>;

/** In the order in which they start. */
export function containersOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** Whether the pod is meant to end, rather than to serve. */
export function runsToCompletion({ spec }: Pod): boolean {
  return (spec?.restartPolicy ?? 'Always') !== 'Always';
}

/** The container's own policy: a sidecar always restarts, and an init container never does once it succeeded. */
export function restartPolicyOf({ spec }: Pod, container: string): string {
  const policy = spec?.restartPolicy ?? 'Always';
  const init = spec?.initContainers?.find(({ name }) => name === container);
  return init ? (init.restartPolicy ?? (policy === 'Never' ? policy : 'OnFailure')) : policy;
}

export function isSidecar({ spec }: Pod, container: string): boolean {
  return (
    spec?.initContainers?.some(({ name, restartPolicy }) => name === container && restartPolicy === 'Always') ?? false
  );
}

/** Whether no container but the sidecars will run again. The kubelet then stops those, before it sets the phase. */
export function hasFinishedWork(pod: Pod): boolean {
  const policy = pod.spec?.restartPolicy;
  const hasEnded = ({ state }: ContainerStatus): boolean =>
    policy === 'Never' ? state?.terminated !== undefined : policy === 'OnFailure' && state?.terminated?.exitCode === 0;
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const hasFailedInit = initContainerStatuses.some(
    (each) => hasEnded(each) && each.state?.terminated?.exitCode !== 0 && !isSidecar(pod, each.name),
  );
  return hasFailedInit || (containerStatuses.length > 0 && containerStatuses.every(hasEnded));
}

import type { V1Container, V1PodSpec, V1Probe, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { safeName, type KubeObject } from '../../plan/blueprint.js';
import { JOB, type Labels } from '../shared/objects.js';
import type { Cluster, Host } from './model.js';

/** A volume, and where a container sees it. */
export interface Mount {
  volume: V1Volume;
  at: Omit<V1VolumeMount, 'name'>;
}

export type Container = Omit<V1Container, 'volumeMounts'> & { mounts?: Mount[] };

export const PRIVILEGED = { securityContext: { privileged: true, runAsUser: 0 } };
export const HOST_DEVICES: Mount = { volume: { name: 'dev', hostPath: { path: '/dev' } }, at: { mountPath: '/dev' } };

export function hostDirectory(name: string, path: string, mountPath: string): Mount {
  return { volume: { name, hostPath: { path, type: 'DirectoryOrCreate' } }, at: { mountPath } };
}

/** One key of a ConfigMap, as a file beside the image's own. The key is the file's name. */
export function configFile(configMapName: string, directory: string, key: string): Mount {
  return {
    volume: { name: safeName(configMapName), configMap: { name: configMapName } },
    at: { mountPath: `${directory}/${key}`, subPath: key, readOnly: true },
  };
}

export function configFolder(configMapName: string, mountPath: string): Mount {
  return { volume: { name: configMapName, configMap: { name: configMapName } }, at: { mountPath, readOnly: true } };
}

/** It asks for a page, since the kernel accepts connections even for a process that hangs. */
export function probe(port: number, path = '/health'): V1Probe {
  return { httpGet: { path, port }, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 5 };
}

export function curveContainer({ image }: Cluster, container: Container): Container {
  return { ...image, ...container, env: [{ name: 'TZ', value: 'Asia/Hangzhou' }, ...(container.env ?? [])] };
}

/** A pod on the host's network, with the volumes that its containers mount. */
export function hostPod(host: Host | undefined, containers: Container[], initContainers: Container[] = []): V1PodSpec {
  const mounts = [...containers, ...initContainers].flatMap((container) => container.mounts ?? []);
  const volumes = [...new Map(mounts.map(({ volume }) => [volume.name, volume])).values()];
  const finish = ({ mounts: own, ...container }: Container): V1Container => ({
    ...container,
    ...(own && { volumeMounts: own.map(({ volume, at }) => ({ name: volume.name, ...at })) }),
  });
  return {
    ...(host && pinnedTo(host)),
    hostNetwork: true,
    dnsPolicy: 'ClusterFirstWithHostNet',
    automountServiceAccountToken: false,
    ...(initContainers.length > 0 && { initContainers: initContainers.map(finish) }),
    containers: containers.map(finish),
    ...(volumes.length > 0 && { volumes }),
  };
}

/**
 * Unlike `nodeName`, this goes through the scheduler, which holds a pod back until its predecessor has freed the host's
 * ports. The node is named outright, so a cordon or a taint does not keep the pod off it.
 */
function pinnedTo({ name }: Host): Pick<V1PodSpec, 'affinity' | 'tolerations'> {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  return {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }],
  };
}

interface JobOptions {
  name: string;
  labels: Labels;
  description: string;
  pod: V1PodSpec;
  retries: number;
  podAnnotations?: Labels;
}

export function job({ name, labels, description, pod, retries, podAnnotations }: JobOptions): KubeObject {
  return {
    ...JOB,
    metadata: { name, labels, annotations: { 'falsework.dev/description': description } },
    spec: {
      backoffLimit: retries,
      // An eviction says nothing about the work, so it uses up no retry.
      podFailurePolicy: {
        rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
      },
      template: {
        metadata: { labels, ...(podAnnotations && { annotations: podAnnotations }) },
        // A failed pod stays, and its log with it.
        spec: { ...pod, restartPolicy: 'Never' },
      },
    },
  };
}

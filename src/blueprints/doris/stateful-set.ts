import type { V1Affinity, V1Container, V1EnvVar, V1ResourceRequirements } from '@kubernetes/client-node';
import type { BlueprintContext, KubeObject } from '../../plan/blueprint.js';
import { contentDigest, fieldEnv, mergeEnv, plainEnv, secretEnv, STATEFUL_SET } from '../shared/objects.js';
import type { Configured } from './config.js';
import { internalService, ROOT } from './model.js';
import { probesOf } from './probes.js';
import { CONFIG_DIRECTORY } from './sources.js';
import type { ComponentSpec, DorisSpec } from './spec.js';
import type { Storage } from './volumes.js';

/** Where a component finds a frontend. */
export interface Frontend {
  address: string;
  port: number;
}

interface Surroundings {
  doris: DorisSpec;
  frontend: Frontend;
  storage: Storage;
  context: BlueprintContext;
}

export const adminSecretName = (cluster: string): string => `${cluster}-admin`;

export function statefulSet(component: Configured, surroundings: Surroundings): KubeObject {
  const { role, spec, name, labels, selector, replicas, settings } = component;
  const { doris, storage, context } = surroundings;
  const restartsWith = doris.enableRestartWhenConfigChange && settings;
  const metadata = {
    labels: { ...spec.podLabels, 'app.doris.cluster': context.name, ...selector },
    annotations: restartsWith
      ? { ...spec.annotations, 'app.doris.components/config': contentDigest(Object.fromEntries(settings)) }
      : spec.annotations,
  };
  const initContainers = initContainersOf(component);
  const pod = {
    serviceAccountName: spec.serviceAccount,
    nodeSelector: spec.nodeSelector,
    affinity: affinityOf(component),
    tolerations: spec.tolerations,
    hostAliases: spec.hostAliases,
    imagePullSecrets: spec.imagePullSecrets,
    securityContext: spec.securityContext,
    terminationGracePeriodSeconds: component.graceSeconds,
    initContainers: initContainers.length > 0 ? initContainers : undefined,
    containers: [mainContainer(component, surroundings)],
    volumes: storage.volumes,
  };
  return {
    ...STATEFUL_SET,
    metadata: { name, labels },
    spec: {
      // Compute nodes that lose their autoscaler, and name no number, stay as many as they are.
      replicas: role === 'cn' && !spec.autoScalingPolicy ? spec.replicas : replicas,
      serviceName: internalService(component),
      podManagementPolicy: 'Parallel',
      revisionHistoryLimit: 5,
      selector: { matchLabels: selector },
      template: { metadata, spec: pod },
      volumeClaimTemplates: storage.claimTemplates.length > 0 ? storage.claimTemplates : undefined,
    },
  };
}

function mainContainer(component: Configured, surroundings: Surroundings): V1Container {
  const { role, spec, traits, ports } = component;
  return {
    name: role,
    image: spec.image,
    imagePullPolicy: 'IfNotPresent',
    command: [`${ROOT}/${traits.program}_entrypoint.sh`],
    args: ['$(ENV_FE_ADDR)'],
    env: mergeEnv(envOf(component, surroundings), spec.envVars),
    ports: ports.map(({ name, port }) => ({ name, containerPort: port })),
    resources: resourcesOf(spec),
    securityContext: spec.containerSecurityContext,
    volumeMounts: surroundings.storage.volumeMounts,
    lifecycle: { preStop: { exec: { command: [`${ROOT}/${traits.program}_prestop.sh`] } } },
    ...probesOf(component),
  };
}

function envOf({ role, spec }: Configured, { doris: { adminUser }, frontend, context }: Surroundings): V1EnvVar[] {
  return [
    fieldEnv('POD_NAME', 'metadata.name'),
    fieldEnv('POD_IP', 'status.podIP'),
    fieldEnv('HOST_IP', 'status.hostIP'),
    fieldEnv('POD_NAMESPACE', 'metadata.namespace'),
    ...plainEnv({
      CONFIGMAP_MOUNT_PATH: CONFIG_DIRECTORY,
      DNS_READY_TIMEOUT: 120,
      DNS_READY_INTERVAL: 2,
      DORIS_ROOT: ROOT,
      ENV_FE_ADDR: frontend.address,
      FE_QUERY_PORT: frontend.port,
      USER: adminUser?.name ?? 'root',
      ELECT_NUMBER: role === 'fe' ? (spec.electionNumber ?? 3) : undefined,
      COMPONENT_TYPE: role === 'cn' ? 'COMPUTE' : undefined,
      SKIP_CHECK_ULIMIT: spec.skipDefaultSystemInit ? 'true' : undefined,
    }),
    ...(adminUser?.password ? [secretEnv('PASSWD', adminSecretName(context.name), 'password')] : []),
  ];
}

function resourcesOf({ requests, limits }: Pick<ComponentSpec, 'requests' | 'limits'>): V1ResourceRequirements {
  const asText = (amounts: typeof requests): Record<string, string> | undefined =>
    amounts && Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]));
  return { requests: asText(requests), limits: asText(limits) };
}

function initContainersOf({ role, spec }: Configured): V1Container[] {
  const { initImage = spec.image, command, args, ...amounts } = spec.systemInitialization ?? {};
  const privileged = { image: initImage, imagePullPolicy: 'IfNotPresent', securityContext: { privileged: true } };
  const own = { name: 'init', ...privileged, command, args, resources: resourcesOf(amounts) };
  const tuning = {
    name: 'default-init',
    ...privileged,
    command: ['/bin/sh', '-c', 'sysctl -w vm.max_map_count=2000000 && swapoff -a'],
  };
  const tunes = (role === 'be' || role === 'cn') && !spec.skipDefaultSystemInit;
  return [...(command || args ? [own] : []), ...(tunes ? [tuning] : [])];
}

function affinityOf({ spec, selector }: Configured): V1Affinity {
  const { podAntiAffinity = {}, ...others } = (spec.affinity ?? {}) as V1Affinity;
  const apart = {
    weight: 20,
    podAffinityTerm: { labelSelector: { matchLabels: selector }, topologyKey: 'kubernetes.io/hostname' },
  };
  const preferred = [...(podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution ?? []), apart];
  return {
    ...others,
    podAntiAffinity: { ...podAntiAffinity, preferredDuringSchedulingIgnoredDuringExecution: preferred },
  };
}

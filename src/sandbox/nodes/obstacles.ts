import type { V1Container, V1KeyToPath, V1Volume } from '@kubernetes/client-node';
import { containersOf, type Pod } from './pod.js';

export type SourceKind = 'ConfigMap' | 'Secret';

/** The keys of a ConfigMap or a Secret in the pod's namespace, if it exists. */
export type KeysOf = (kind: SourceKind, name: string) => Promise<string[] | undefined>;

/** What keeps a pod from starting, in a kubelet's words. */
export interface Obstacles {
  mounts: string[];
  /** By container. */
  environment: Map<string, string>;
}

interface Need {
  kind: SourceKind;
  name?: string;
  optional?: boolean;
  key?: string;
  items?: V1KeyToPath[];
}

// The grammar of an image reference, from the OCI distribution project.
const LABEL = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const HOST = `(?:${LABEL}(?:\\.${LABEL})*|\\[[a-fA-F0-9:]+\\])(?::\\d+)?`;
const COMPONENT = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const IMAGE = new RegExp(
  `^(?:${HOST}/)?${COMPONENT}(?:/${COMPONENT})*(?::\\w[\\w.-]{0,127})?(?:@sha(?:256|384|512):[0-9a-f]{64,128})?$`,
);

export function isImageName(image: string): boolean {
  return IMAGE.test(image);
}

export async function obstaclesOf(pod: Pod, keysOf: KeysOf): Promise<Obstacles> {
  const firstUnmet = async (needs: Need[], lacks: (need: Need, key: string) => string): Promise<string | undefined> => {
    for (const need of needs.filter(({ optional }) => !optional)) {
      const keys = await keysOf(need.kind, need.name ?? '');
      if (!keys) return `${need.kind.toLowerCase()} "${need.name}" not found`;
      const absent = (need.items ?? [need]).find(({ key }) => key && !keys.includes(key))?.key;
      if (absent) return lacks(need, absent);
    }
  };
  const obstacles: Obstacles = { mounts: [], environment: new Map() };
  for (const volume of mountedVolumes(pod)) {
    const cause = await firstUnmet(needsOfVolume(volume), ({ kind }, key) =>
      kind === 'Secret'
        ? `references non-existent secret key: ${key}`
        : `configmap references non-existent config key: ${key}`,
    );
    if (cause) obstacles.mounts.push(`MountVolume.SetUp failed for volume "${volume.name}" : ${cause}`);
  }
  for (const container of containersOf(pod)) {
    const cause = await firstUnmet(
      needsOfEnvironment(container),
      ({ kind, name }, key) => `couldn't find key ${key} in ${kind} ${pod.metadata.namespace}/${name}`,
    );
    if (cause) obstacles.environment.set(container.name, cause);
  }
  return obstacles;
}

/** The account's volume is left out: a controller fills its ConfigMap in moments, and every pod has one. */
function mountedVolumes(pod: Pod): V1Volume[] {
  const mounted = containersOf(pod).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name));
  return (pod.spec.volumes ?? []).filter(({ name }) => mounted.includes(name) && !name.startsWith('kube-api-access-'));
}

function needsOfVolume({ configMap, secret, projected }: V1Volume): Need[] {
  return [
    ...needsOf(configMap, secret && { ...secret, name: secret.secretName }),
    ...(projected?.sources ?? []).flatMap((source) => needsOf(source.configMap, source.secret)),
  ];
}

function needsOfEnvironment({ envFrom = [], env = [] }: V1Container): Need[] {
  return [
    ...envFrom.flatMap(({ configMapRef, secretRef }) => needsOf(configMapRef, secretRef)),
    ...env.flatMap(({ valueFrom }) => needsOf(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
  ];
}

function needsOf(configMap?: Omit<Need, 'kind'>, secret?: Omit<Need, 'kind'>): Need[] {
  if (configMap) return [{ ...configMap, kind: 'ConfigMap' }];
  return secret ? [{ ...secret, kind: 'Secret' }] : [];
}

import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { BlueprintContext, FactQuery, KubeObject } from '../../plan/blueprint.js';
import { CLAIM, SERVICE } from '../shared/objects.js';
import type { SubmarineSpec } from './spec.js';

export type Part = 'database' | 'server' | 'minio' | 'mlflow' | 'tensorboard';
export type StoringPart = Exclude<Part, 'server'>;

export const SERVICES: Record<Part, { name: string; port: number; targetPort: number }> = {
  database: { name: 'submarine-database', port: 3306, targetPort: 3306 },
  server: { name: 'submarine-server', port: 8080, targetPort: 8080 },
  minio: { name: 'submarine-minio-service', port: 9000, targetPort: 9000 },
  mlflow: { name: 'submarine-mlflow-service', port: 5000, targetPort: 5000 },
  tensorboard: { name: 'submarine-tensorboard-service', port: 8080, targetPort: 6006 },
};

const MOUNT_PATHS: Record<StoringPart, string> = {
  database: '/var/lib/mysql',
  minio: '/data',
  mlflow: '/logs',
  tensorboard: '/logs',
};
const STORAGE_CLASS = 'submarine-storageclass';

export const nameOf = (part: Part): string => `submarine-${part}`;
export const labelsOf = (part: Part): { app: string } => ({ app: nameOf(part) });
const claimName = (part: StoringPart): string => `${nameOf(part)}-pvc`;

export function optionalParts(spec: SubmarineSpec): Exclude<StoringPart, 'database'>[] {
  return (['minio', 'mlflow', 'tensorboard'] as const).filter((part) => spec[part].enabled);
}

export function service(part: Part, extra?: { clusterIP: 'None' }): KubeObject {
  const { name, ...port } = SERVICES[part];
  const selector = labelsOf(part);
  return { ...SERVICE, metadata: { name, labels: selector }, spec: { ...extra, selector, ports: [port] } };
}

export function pullSecrets({ common }: SubmarineSpec): V1PodSpec['imagePullSecrets'] {
  return common?.image?.pullSecrets?.map((name) => ({ name }));
}

/** Completes a part's pod with its port, probe and claim. */
export function pod(spec: SubmarineSpec, part: Part, main: V1Container, rest?: Partial<V1PodSpec>): V1PodSpec {
  const port = SERVICES[part].targetPort;
  const container: V1Container = {
    imagePullPolicy: 'IfNotPresent',
    ports: [{ containerPort: port }],
    readinessProbe: { tcpSocket: { port }, periodSeconds: 5 },
    ...main,
  };
  const shared = { ...rest, imagePullSecrets: pullSecrets(spec) };
  if (part === 'server') return { ...shared, containers: [container] };
  const volumeMounts = [{ name: 'volume', mountPath: MOUNT_PATHS[part], subPath: nameOf(part) }];
  const volumes = [{ name: 'volume', persistentVolumeClaim: { claimName: claimName(part) } }];
  return { ...shared, containers: [{ ...container, volumeMounts }], volumes };
}

export const STORAGE_QUERIES: Record<string, FactQuery> = {
  storageClass: { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name: STORAGE_CLASS },
  claims: CLAIM,
};

export function claim(spec: SubmarineSpec, part: StoringPart, { facts }: BlueprintContext): KubeObject {
  const name = claimName(part);
  const claims = (facts.claims ?? []) as KubeObject<{ storageClassName?: string }>[];
  const live = claims.find(({ metadata }) => metadata.name === name);
  // A claim's class cannot change, so one that was given the cluster's default stays with it.
  const hasOwnClass = live ? live.spec?.storageClassName === STORAGE_CLASS : Boolean(facts.storageClass?.length);
  return {
    ...CLAIM,
    metadata: { name },
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: hasOwnClass ? STORAGE_CLASS : undefined,
      resources: { requests: { storage: String(spec[part].storageSize) } },
    },
  };
}

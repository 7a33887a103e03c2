import type { V1EnvVar, V1PodSpec } from '@kubernetes/client-node';
import { shortDigest, type KubeObject, type LateValue } from '../../plan/blueprint.js';
import { isMapping } from '../../protocol/objects.js';

export type Labels = Record<string, string>;
export type Files = Record<string, string | LateValue>;

export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
export const SECRET = { apiVersion: 'v1', kind: 'Secret' };
export const SERVICE = { apiVersion: 'v1', kind: 'Service' };
export const SERVICE_ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
export const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
export const ROLE = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' };
export const ROLE_BINDING = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding' };
export const DEFINITION = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
export const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const STATEFUL_SET = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };

/** A longer name leaves no room in the labels of a StatefulSet's pods, which are then never created. */
export const STATEFUL_SET_NAME_LENGTH = 52;

export function configMap(name: string, data: Files): KubeObject {
  return { ...CONFIG_MAP, metadata: { name }, data };
}

export function secret(name: string, stringData: Files): KubeObject {
  return { ...SECRET, metadata: { name }, stringData };
}

/** One pod that holds something exclusive, a port or a disk, so the old one must end before the new one starts. */
export function singleton(name: string, labels: Labels, pod: V1PodSpec): KubeObject {
  return {
    ...DEPLOYMENT,
    metadata: { name, labels },
    spec: {
      replicas: 1,
      strategy: { type: 'Recreate' },
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
    },
  };
}

export function secretEnv(name: string, secretName: string, key: string): V1EnvVar {
  return { name, valueFrom: { secretKeyRef: { name: secretName, key } } };
}

export function fieldEnv(name: string, fieldPath: string): V1EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

export function plainEnv(values: Record<string, string | number | undefined>): V1EnvVar[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : { name, value: String(value) }));
}

/** Overrides go last, so that they can refer to any other variable as $(NAME). */
export function mergeEnv(base: V1EnvVar[], overrides: V1EnvVar[] = []): V1EnvVar[] {
  return [...base.filter(({ name }) => !overrides.some((each) => each.name === name)), ...overrides];
}

/** The same whatever the order of keys, which differs between a file and the API server's copy of it. */
export function contentDigest(data: unknown): string {
  const sorted = (_key: string, value: unknown): unknown =>
    isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return shortDigest(JSON.stringify(data, sorted));
}

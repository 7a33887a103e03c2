import type { V1PodSpec } from '@kubernetes/client-node';
import type { FixedValue, KubeObject, LateValue } from '../../plan/blueprint.js';

export type Labels = Record<string, string>;
export type Files = Record<string, string | LateValue>;

export const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap' };
export const SECRET = { apiVersion: 'v1', kind: 'Secret' };
export const SERVICE = { apiVersion: 'v1', kind: 'Service' };
export const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const STATEFUL_SET = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };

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

export function reference({ apiVersion, kind, metadata }: KubeObject): NonNullable<FixedValue['after']> {
  return { apiVersion, kind, name: metadata.name };
}

import type { V1EnvVar } from '@kubernetes/client-node';
import type { Requirement } from '../shared/required.js';
import type { Component } from './model.js';
import type { DorisSpec } from './spec.js';

export const CONFIG_DIRECTORY = '/etc/doris';

/** A ConfigMap or Secret that a component mounts. */
export interface Source extends Requirement {
  mountPath: string;
}

export function sourcesOf({ spec, path }: Component): Source[] {
  const source = (
    kind: Source['kind'],
    name: string,
    mountPath: string | undefined,
    ...field: Source['path']
  ): Source => ({
    kind,
    name,
    mountPath: mountPath?.replace(/\/+$/, '') || CONFIG_DIRECTORY,
    path: [...path, ...field],
  });
  const { configMapName: main, configMaps = [] } = spec.configMapInfo ?? {};
  return [
    ...(main ? [source('ConfigMap', main, undefined, 'configMapInfo', 'configMapName')] : []),
    ...configMaps.map(({ configMapName, mountPath }, index) =>
      source('ConfigMap', configMapName, mountPath, 'configMapInfo', 'configMaps', index),
    ),
    ...(spec.secrets ?? []).map(({ secretName, mountPath }, index) =>
      source('Secret', secretName, mountPath, 'secrets', index),
    ),
  ];
}

export function authSources({ authSecret: name }: DorisSpec): Source[] {
  return name ? [{ kind: 'Secret', name, mountPath: '/etc/basic_auth', path: ['spec', 'authSecret'] }] : [];
}

function envRequirements({ spec, path }: Component): Requirement[] {
  return ((spec.envVars ?? []) as V1EnvVar[]).flatMap(({ valueFrom }, index) => {
    const { name, key, optional } = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef ?? {};
    if (typeof name !== 'string' || optional) return [];
    return { kind: valueFrom?.secretKeyRef ? 'Secret' : 'ConfigMap', name, key, path: [...path, 'envVars', index] };
  });
}

/** All that must exist for the cluster's pods to start. */
export function requirementsOf(doris: DorisSpec, components: Component[]): Requirement[] {
  return [...authSources(doris), ...components.flatMap((each) => [...sourcesOf(each), ...envRequirements(each)])];
}

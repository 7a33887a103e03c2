import { normalize } from 'node:path/posix';
import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { safeName, type BlueprintContext, type Path } from '../../plan/blueprint.js';
import { duplicates } from '../shared/input.js';
import type { Configured } from './config.js';
import { ROOT } from './model.js';
import { authSources, sourcesOf, type Source } from './sources.js';
import type { ComponentSpec, DorisSpec } from './spec.js';

export interface ClaimTemplate {
  metadata: { name: string; annotations?: Record<string, string> };
  spec: NonNullable<ComponentSpec['persistentVolumes']>[number]['persistentVolumeClaimSpec'];
}

export interface Storage {
  volumes: V1Volume[];
  volumeMounts: V1VolumeMount[];
  claimTemplates: ClaimTemplate[];
  /** Set if some data is on no volume. */
  podsHoldData?: string;
}

interface Mount {
  name: string;
  mountPath: string;
  /** The field that asked for it, unless the blueprint did. */
  path?: Path;
  volume?: Omit<V1Volume, 'name'>;
  claim?: ClaimTemplate;
}

const POD_INFO: Mount = {
  name: 'podinfo',
  mountPath: '/etc/podinfo',
  volume: {
    downwardAPI: {
      items: ['labels', 'annotations'].map((path) => ({ path, fieldRef: { fieldPath: `metadata.${path}` } })),
    },
  },
};

export function storageOf(component: Configured, doris: DorisSpec, context: BlueprintContext): Storage {
  const claims = claimMounts(component, context);
  const sources = [...authSources(doris), ...sourcesOf(component)].map(sourceMount);
  const mounts = [POD_INFO, ...(claims.length > 0 ? [] : scratchMounts(component)), ...sources, ...claims];
  const refuse = (later: Mount, first: Mount, clash: string): void =>
    context.refuse(later.path ?? component.path, `${clash} ${first.path?.join('.') ?? `the ${first.name} volume`}`);
  for (const [later, first] of duplicates(mounts, ({ mountPath }) => normalize(`${mountPath}/`))) {
    refuse(later, first, `mounts at ${later.mountPath}, and so does`);
  }
  for (const [later, first] of duplicates(mounts, ({ name }) => name).filter(([{ claim }]) => claim)) {
    refuse(later, first, `is named "${later.name}", and so is`);
  }
  const podsHoldData = scratchDataOf(component, claims);
  if (podsHoldData) context.warn(component.path, `${podsHoldData}, so a pod that is replaced loses its data`);

  const volumes = new Map(mounts.flatMap(({ name, volume }) => (volume ? [[name, { name, ...volume }] as const] : [])));
  return {
    volumes: [...volumes.values()],
    volumeMounts: mounts.map(({ name, mountPath }) => ({ name, mountPath })),
    claimTemplates: claims.flatMap(({ claim }) => claim ?? []),
    podsHoldData,
  };
}

function sourceMount({ kind, name, mountPath, path }: Source): Mount {
  const volume = kind === 'Secret' ? { secret: { secretName: name } } : { configMap: { name } };
  return { name: safeName(`${kind.toLowerCase()}-${name}`), mountPath, path, volume };
}

function scratchMounts({ traits: { home, data } }: Configured): Mount[] {
  return data
    ? [{ name: data.scratchVolume, mountPath: `${ROOT}/${home}/${data.folder}`, volume: { emptyDir: {} } }]
    : [];
}

function claimMounts({ spec, path: base, dataDirectories }: Configured, context: BlueprintContext): Mount[] {
  return (spec.persistentVolumes ?? []).flatMap(({ name: stem, mountPath, ...given }, index) => {
    const path = [...base, 'persistentVolumes', index];
    const directories = mountPath ? [mountPath] : dataDirectories;
    if (directories.length === 0) context.refuse(path, 'needs a mountPath, since the component has no data directory');
    const suffixes = distinctEndings(directories);
    return directories.map((directory, place) => {
      const name = directories.length === 1 ? stem : safeName(`${stem}-${suffixes[place]}`);
      const claim = { metadata: { name, annotations: given.annotations }, spec: given.persistentVolumeClaimSpec };
      return { name, mountPath: directory, path, claim };
    });
  });
}

/** For each path, its shortest ending that no earlier one took. Claims that Doris's operator made are named so. */
function distinctEndings(paths: string[]): string[] {
  const taken: string[] = [];
  for (const path of paths) {
    const parts = path.replaceAll('_', '-').split('/').filter(Boolean);
    const endings = parts.map((_, index) => parts.slice(-1 - index).join('-'));
    taken.push(endings.find((ending) => !taken.includes(ending)) ?? parts.join('-'));
  }
  return taken;
}

function scratchDataOf({ role, dataDirectories }: Configured, claims: Mount[]): string | undefined {
  const lasts = (directory: string): boolean =>
    claims.some(({ mountPath }) => normalize(`${directory}/`).startsWith(normalize(`${mountPath}/`)));
  const scratch = role === 'cn' ? [] : dataDirectories.filter((each) => !lasts(each));
  return scratch.length > 0 ? `no persistent volume holds ${scratch.join(' or ')}` : undefined;
}

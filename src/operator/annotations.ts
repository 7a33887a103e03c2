import type { KubeObject } from '../protocol/objects.js';
import { DATA_KINDS, type DataKind, type DeployOptions, type DestroyOptions } from '../protocol/options.js';
import { InvalidInput } from '../protocol/problems.js';

/** What a resource may ask for. None of it names an account, a namespace or a release. */
const PREFIX = 'falsework.dev/';

export function isSuspended(resource: KubeObject): boolean {
  return isSet(resource, 'suspend') ?? false;
}

export function deployOptionsOf(resource: KubeObject): DeployOptions {
  return {
    adopt: isSet(resource, 'adopt'),
    allowMassPrune: isSet(resource, 'allow-mass-prune'),
    unfix: listIn(resource, 'unfix'),
    skipGates: resource.metadata.annotations?.[`${PREFIX}skip-gates`],
    alsoDelete: dataToDelete(resource),
  };
}

export function destroyOptionsOf(resource: KubeObject): DestroyOptions {
  return isSet(resource, 'keep-objects') ? { keepObjects: true } : { alsoDelete: dataToDelete(resource) };
}

/** Anything but true and false is refused, since a "yes" that was ignored could delete what was to be kept. */
function isSet({ metadata }: KubeObject, name: string): true | undefined {
  const value = metadata.annotations?.[PREFIX + name] ?? 'false';
  if (value !== 'true' && value !== 'false') refuse(name, 'must be "true" or "false"');
  return value === 'true' || undefined;
}

function listIn({ metadata }: KubeObject, name: string): string[] | undefined {
  return metadata.annotations?.[PREFIX + name]?.split(/[,\s]+/).filter(Boolean);
}

function dataToDelete(resource: KubeObject): DataKind[] | undefined {
  return listIn(resource, 'delete')?.map(
    (word) => DATA_KINDS.find((kind) => kind === word) ?? refuse('delete', `may list ${DATA_KINDS.join(', ')}`),
  );
}

function refuse(name: string, message: string): never {
  throw new InvalidInput([{ path: ['metadata', 'annotations', PREFIX + name], message }]);
}

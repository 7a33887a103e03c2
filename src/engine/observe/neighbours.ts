import { mapConcurrently, remembered } from '../../collections.js';
import { ApiError } from '../../kube/errors.js';
import type { Kube, Selection } from '../../kube/kube.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import type { Neighbours } from '../decide/snapshot.js';
import { CLAIM, isClaim, isDefinition, isNamespace, isVolume, type Definition } from '../model/kinds.js';
import { unlessNotServed } from './live.js';

type Volume = KubeObject<{ claimRef?: { namespace?: string } }>;

const CLAIM_USERS = [
  { apiVersion: 'v1', kind: 'Pod' },
  ...['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'].map((kind) => ({ apiVersion: 'apps/v1', kind })),
  ...['Job', 'CronJob'].map((kind) => ({ apiVersion: 'batch/v1', kind })),
];

/** For each object that holds data, lists all that could live in it or use it. */
export async function readNeighbours(kube: Kube, objects: KubeObject[]): Promise<Neighbours> {
  const lists = new Map<string, Promise<KubeObject[] | undefined>>();
  const list = (selection: Selection): Promise<KubeObject[] | undefined> =>
    remembered(lists, JSON.stringify(selection), () => kube.list(selection).catch(unlessNotServed));
  const read = async (object: KubeObject): Promise<KubeObject[] | { unreadable: string }> => {
    try {
      return (await mapConcurrently(await selectionsFor(kube, object), list)).flatMap((found) => found ?? []);
    } catch (error) {
      if (!(error instanceof ApiError) || error.isOutage) throw error;
      return { unreadable: error.message };
    }
  };
  return new Map(await mapConcurrently(objects, async (object) => [keyOf(object), await read(object)] as const));
}

async function selectionsFor(kube: Kube, object: KubeObject): Promise<Selection[]> {
  const { name, namespace } = object.metadata;
  if (isNamespace(object)) {
    const kinds = (await kube.discovery.namespacedKinds()).filter(({ kind }) => kind !== 'Event');
    return kinds.map((kind) => ({ ...kind, namespace: name, metadataOnly: true }));
  }
  if (isDefinition(object)) {
    const { group, names, versions = [] } = (object as Definition).spec ?? {};
    const version = versions.find(({ served }) => served)?.name;
    if (!version || !names?.kind) throw new ApiError(404, { message: 'it serves no version' });
    return [{ apiVersion: `${group}/${version}`, kind: names.kind, metadataOnly: true }];
  }
  if (!isVolume(object)) return CLAIM_USERS.map((kind) => ({ ...kind, namespace }));
  const bound = (object as Volume).spec?.claimRef?.namespace;
  return bound ? [{ ...CLAIM, namespace: bound }] : [];
}

/**
 * The claims, and with `everyKind` all objects that have owners, in the namespaces of some objects. What the run may not
 * list is left out: refusing would stop every prune by an account with few rights.
 */
export async function readDependants(
  kube: Kube,
  objects: KubeObject[],
  { everyKind = false } = {},
): Promise<KubeObject[]> {
  if (objects.length === 0) return [];
  const unlessUnreadable = (error: unknown): undefined => {
    if (error instanceof ApiError && error.isOutage) throw error;
    return error instanceof ApiError ? undefined : unlessNotServed(error);
  };
  const kinds = (everyKind && (await kube.discovery.namespacedKinds().catch(unlessUnreadable))) || [CLAIM];
  // An object without a namespace can own objects in all of them, of which only the claims are listed.
  const selections = [...new Set(objects.map(({ metadata }) => metadata.namespace))].flatMap((namespace) =>
    (namespace ? kinds : [CLAIM])
      .filter(({ kind }) => kind !== 'Event')
      .map((kind) => ({ ...kind, namespace, metadataOnly: true })),
  );
  const lists = await mapConcurrently(selections, (selection) => kube.list(selection).catch(unlessUnreadable));
  return lists.flatMap((found) => found ?? []).filter((each) => isClaim(each) || each.metadata.ownerReferences);
}

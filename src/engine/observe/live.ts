import { groupBy, mapConcurrently, remembered } from '../../collections.js';
import { ApiError, hasCode, ignoring, KindNotServed } from '../../kube/errors.js';
import type { Kube, Selection } from '../../kube/kube.js';
import { isSecret } from '../../plan/late-values.js';
import { isBuiltIn, keyOf, type KindRef, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import type { Related } from '../../readiness/index.js';
import { NOT_STORED_DATA } from '../../release/store.js';
import type { Live } from '../decide/snapshot.js';
import { isClaim } from '../model/kinds.js';

export interface ReadOptions {
  metadataOnly?: boolean;
  /** For objects on record, whose API version may have been retired since: reads them in one that is served. */
  anyVersion?: boolean;
  /** Is given the objects that the server refused or failed to read, in place of the error. It may throw it. */
  onUnreadable?: (refs: ObjectRef[], error: ApiError) => void;
}

/** Past this many objects of one kind and namespace, one list is cheaper than a request for each. */
const MOST_SINGLE_READS = 10;

export async function readLive(kube: Kube, refs: ObjectRef[], options: ReadOptions = {}): Promise<Live> {
  const { metadataOnly, anyVersion, onUnreadable } = options;
  const live = new Map<string, KubeObject>();
  const read = async (group: [ObjectRef, ...ObjectRef[]]): Promise<void> => {
    const { kind, namespace } = group[0];
    const apiVersion = anyVersion ? await kube.discovery.servedVersionOf(group[0]) : group[0].apiVersion;
    const fieldSelector = isSecret(group[0]) ? NOT_STORED_DATA : undefined;
    const found =
      group.length > MOST_SINGLE_READS
        ? await kube.list({ apiVersion, kind, namespace, fieldSelector, metadataOnly })
        : await Promise.all(group.map((ref) => kube.get({ ...ref, apiVersion })));
    const byName = new Map(found.map((object) => [object?.metadata.name, object]));
    for (const ref of group) {
      const object = byName.get(ref.name);
      if (object) live.set(keyOf(ref), object);
    }
  };
  const groups = groupBy(refs, ({ apiVersion, kind, namespace }) => `${apiVersion} ${kind} ${namespace}`);
  await mapConcurrently(groups.values(), (group) =>
    read(group).catch((error: unknown) => {
      if (error instanceof ApiError && onUnreadable) onUnreadable(group, error);
      else unlessNotServed(error);
    }),
  );
  return live;
}

/** Whether the conversion webhook or the APIService behind a custom kind is down. A deploy may be what mends it. */
export function isBackEndDown({ apiVersion }: KindRef, error: unknown): error is ApiError {
  return hasCode(error, 500, 503) && !isBuiltIn(apiVersion);
}

/** An `onUnreadable` that notes the objects whose back end is down, by key, and throws any other error. */
export function notingIn(unreadable: Map<string, ApiError>): ReadOptions['onUnreadable'] {
  return (refs, error) => {
    if (!refs.every((ref) => isBackEndDown(ref, error))) throw error;
    for (const ref of refs) unreadable.set(keyOf(ref), error);
  };
}

/** For `.catch`: a kind that is not served has no objects. */
export function unlessNotServed(error: unknown): undefined {
  if (!(error instanceof KindNotServed)) throw error;
}

/** The objects of a kind in each namespace that one of `neighbours` is in. */
export async function listIn(kube: Kube, kind: Selection, neighbours: KubeObject[]): Promise<KubeObject[]> {
  const namespaces = new Set(neighbours.map(({ metadata }) => metadata.namespace));
  return (await mapConcurrently(namespaces, (namespace) => kube.list({ ...kind, namespace }))).flat();
}

/** Reads the other objects that a live object's readiness depends on. */
export class RelatedReader {
  private readonly classes = new Map<string, Promise<KubeObject | undefined>>();

  constructor(private readonly kube: Kube) {}

  async read(live: KubeObject): Promise<Related> {
    if (!isBuiltIn(live.apiVersion))
      return {
        now: Date.now(),
        hasStatusSubresource: await this.kube.discovery.hasSubresource(live, 'status').catch(unlessNotServed),
      };
    const name = isClaim(live) && (live as KubeObject<{ storageClassName?: string }>).spec?.storageClassName;
    if (!name) return {};
    const ref = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name };
    const storageClass = await remembered(this.classes, name, () => this.kube.get(ref).catch(ignoring(403)));
    // A class that is missing now may be on its way.
    if (!storageClass) this.classes.delete(name);
    return { storageClass };
  }

  async readAll(live: Live): Promise<Map<string, Related>> {
    return new Map(await Promise.all([...live].map(async ([key, object]) => [key, await this.read(object)] as const)));
  }
}

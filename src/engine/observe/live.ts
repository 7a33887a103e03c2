import type { KindRef } from '../../kube/discovery.js';
import { KindNotServed } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { isSecret } from '../../plan/late-values.js';
import { keyOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { NOT_STORED_DATA } from '../../release/store.js';
import { mapConcurrently } from '../concurrency.js';
import type { Live } from '../decide/snapshot.js';
import { groupBy } from '../model/collections.js';

/** Past this many objects of one kind and namespace, one list is cheaper than a request for each. */
const MOST_SINGLE_READS = 10;

export async function readLive(kube: Kube, refs: ObjectRef[], { metadataOnly = false } = {}): Promise<Live> {
  const live = new Map<string, KubeObject>();
  const read = async (group: [ObjectRef, ...ObjectRef[]]): Promise<void> => {
    const { apiVersion, kind, namespace } = group[0];
    const fieldSelector = isSecret(group[0]) ? NOT_STORED_DATA : undefined;
    const found =
      group.length > MOST_SINGLE_READS
        ? await kube.list({ apiVersion, kind, namespace, fieldSelector, metadataOnly })
        : await Promise.all(group.map((ref) => kube.get(ref)));
    const byName = new Map(found.map((object) => [object?.metadata.name, object]));
    for (const ref of group) {
      const object = byName.get(ref.name);
      if (object) live.set(keyOf(ref), object);
    }
  };
  const groups = groupBy(refs, ({ apiVersion, kind, namespace }) => `${apiVersion} ${kind} ${namespace}`);
  await mapConcurrently(groups.values(), (group) => read(group).catch(unlessNotServed));
  return live;
}

/** For `.catch`: a kind that is not served has no objects. */
export function unlessNotServed(error: unknown): undefined {
  if (!(error instanceof KindNotServed)) throw error;
}

/** The objects of a kind in each namespace that one of `neighbours` is in. */
export async function listIn(kube: Kube, kind: KindRef, neighbours: KubeObject[]): Promise<KubeObject[]> {
  const namespaces = new Set(neighbours.map(({ metadata }) => metadata.namespace));
  return (await mapConcurrently(namespaces, (namespace) => kube.list({ ...kind, namespace }))).flat();
}

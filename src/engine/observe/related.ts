import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { Related } from '../../readiness/index.js';
import type { Live } from '../decide/snapshot.js';
import { remembered } from '../model/collections.js';
import { isClaim } from '../model/kinds.js';
import { isBuiltIn } from '../model/phases.js';

/** Reads the other objects that a live object's readiness depends on. */
export class RelatedReader {
  private readonly classes = new Map<string, Promise<KubeObject | undefined>>();

  constructor(private readonly kube: Kube) {}

  async read(live: KubeObject): Promise<Related> {
    if (!isBuiltIn(live.apiVersion))
      return { now: Date.now(), hasStatusSubresource: await this.kube.hasSubresource(live, 'status') };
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

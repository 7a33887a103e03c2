import { asStored, isSecret } from '../plan/late-values.js';
import type { Lookup } from '../plan/schema.js';
import { inNamespace, type KubeObject } from '../protocol/objects.js';
import { foreignMarksOn } from './annotations.js';
import type { ClusterView } from './cluster-view.js';
import { objectsAmong, type ChartOutput } from './output.js';

/** The Secrets that an earlier rendering of a chart made. Charts look these up to keep their passwords. */
export class OwnSecrets {
  private readonly secrets: KubeObject[];

  constructor(earlier: ChartOutput | undefined, namespace: string) {
    this.secrets = objectsAmong(earlier?.documents ?? [])
      .filter(isSecret)
      .map((secret) => asStored(inNamespace(secret, namespace)));
  }

  find({ apiVersion, kind, namespace, name }: Lookup): KubeObject | undefined {
    if (apiVersion !== 'v1' || kind !== 'Secret') return undefined;
    return this.secrets.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
  }

  /** A deletion is drift, and must not cost the password of the data that stays. A hook may be gone by design. */
  restoredIn(view: ClusterView): ClusterView {
    return view.disguised((lookup, found) => {
      const own = this.find(lookup);
      return found ?? (own && !foreignMarksOn(own).hook ? own : undefined);
    });
  }

  /** The cluster as it was before they were made. */
  hiddenIn(view: ClusterView): ClusterView {
    return view.disguised((lookup, found) => (this.find(lookup) ? undefined : found));
  }
}

import { KindNotServed } from '../kube/errors.js';
import type { Kube, Selection } from '../kube/kube.js';
import type { Subscription, WatchEvent } from '../kube/watch.js';
import type { FactQuery, StatusContext } from '../plan/blueprint.js';
import { shortDigest } from '../plan/names.js';
import { isMapping, keyOf, type KubeObject } from '../protocol/objects.js';
import { isMarkedBy, LABELS } from '../release/marks.js';
import { RECORD_TYPE } from '../release/records.js';
import type { Kind } from './kinds.js';
import type { Resource } from './resource.js';

export type Trigger = 'facts' | 'workloads' | 'pods';

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** The watches that trigger one resource's reconciles. Resources that watch the same objects share a connection. */
export class ResourceWatches {
  private facts = new Map<string, Subscription>();
  private workloads?: Subscription[];
  private pods?: Subscription;
  private records?: Subscription;

  constructor(
    private readonly resource: Resource,
    private readonly kind: Kind,
    private readonly onTrigger: (trigger: Trigger) => void,
  ) {}

  /** As in the engine, namespaced facts are read as the namespace's account, and the others as the operator. */
  async watchFacts(queries: FactQuery[]): Promise<void> {
    const { session, release } = this.resource;
    const wanted = new Map<string, [Kube, Selection]>();
    for (const { apiVersion, kind, name, labelSelector } of queries) {
      const served = await session.worker.discovery.resource({ apiVersion, kind }).catch((error: unknown) => {
        if (!(error instanceof KindNotServed)) throw error;
      });
      const fieldSelector = name && `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
      // A kind that is not served yet is watched too. Its first response, even an error, triggers a reconcile.
      const isGlobal = served?.namespaced === false;
      const selection = { apiVersion, kind, labelSelector, fieldSelector };
      const scoped = isGlobal ? selection : { ...selection, namespace: release.namespace };
      wanted.set(JSON.stringify(scoped), [isGlobal ? session.worker : session.kube, scoped]);
    }
    const earlier = this.facts;
    this.facts = new Map([...wanted].map(([key, what]) => [key, earlier.get(key) ?? this.watchFact(...what)]));
    for (const [key, subscription] of earlier) if (!wanted.has(key)) subscription.close();
  }

  /** So that a rollback or a deploy by someone else shows at once. */
  watchRecord(): void {
    const { session, release } = this.resource;
    const selection = {
      apiVersion: 'v1',
      kind: 'Secret',
      namespace: release.namespace,
      fieldSelector: `type=${RECORD_TYPE}`,
    };
    this.records ??= session.kube.watch(selection, (event) => {
      if (event?.object.metadata.labels?.[LABELS.bookkeepingOf] === release.name) this.onTrigger('workloads');
    });
  }

  /** The release's workloads and its namespace's pods, once they are known. The first call starts the watches. */
  liveObjects(): Pick<StatusContext, 'workloads' | 'pods'> | undefined {
    const { session, release } = this.resource;
    const { namespace } = release;
    const watch = (selection: Selection, trigger: Trigger): Subscription => {
      const subscription = session.kube.watch(selection, (event) => {
        const isOurs = event && (trigger === 'pods' || isMarkedBy(event.object, release));
        if (event ? isOurs : !subscription.watch.error) this.onTrigger(trigger);
      });
      return subscription;
    };
    this.workloads ??= (this.kind.creates ?? [])
      .filter(({ apiVersion, kind }) => apiVersion === 'apps/v1' && WORKLOADS.includes(kind))
      .map((kind) => watch({ ...kind, namespace, labelSelector: LABELS.release }, 'workloads'));
    if (!this.kind.status) return undefined;
    this.pods ??= watch({ apiVersion: 'v1', kind: 'Pod', namespace }, 'pods');
    if (![this.pods, ...this.workloads].every(({ watch }) => watch.synced)) return undefined;
    const all = this.workloads.flatMap(({ watch }) => [...watch.objects.values()]);
    return { workloads: all.filter((each) => isMarkedBy(each, release)), pods: [...this.pods.watch.objects.values()] };
  }

  close(): void {
    for (const subscription of [...this.facts.values(), ...(this.workloads ?? []), this.pods, this.records])
      subscription?.close();
  }

  private watchFact(kube: Kube, selection: Selection): Subscription {
    const seen = new Map<string, string>();
    const hasChanged = ({ type, object }: WatchEvent): boolean => {
      const [key, fingerprint] = [keyOf(object), fingerprintOf(object)];
      const isSame = seen.get(key) === fingerprint;
      if (type === 'DELETED') seen.delete(key);
      else seen.set(key, fingerprint);
      return type === 'DELETED' || !isSame;
    };
    const subscription = kube.watch(selection, (event) => {
      if (!event) seen.clear();
      if (event ? hasChanged(event) : !(subscription.watch.error instanceof KindNotServed)) this.onTrigger('facts');
    });
    return subscription;
  }
}

/** Leaves out what changes with every heartbeat, or each would cost a listing of all nodes. */
function fingerprintOf({ metadata, status, ...rest }: KubeObject): string {
  const { resourceVersion, managedFields, ...lasting } = metadata;
  const { conditions, images, ...steady } = isMapping(status) ? status : {};
  const states = (Array.isArray(conditions) ? conditions : []).map((each: unknown) => isMapping(each) && each.status);
  return shortDigest(JSON.stringify([lasting, steady, states, rest]), 16);
}

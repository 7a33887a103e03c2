import { keyOf } from '../../src/protocol/objects.js';

/** Objects in memory, with the cascades and the one controller that deletions depend on. Objects are never mutated. */
export class SimulatedCluster {
  objects = new Map();
  private uids = 0;

  create(object, manager = 'falsework') {
    const managedFields = object.metadata.managedFields ?? [{ manager }];
    return this.put({ ...object, metadata: { ...object.metadata, uid: `uid-${++this.uids}`, managedFields } });
  }

  apply(manifest, createdFor?) {
    const live = this.objects.get(keyOf(manifest));
    if (live) return this.put(this.dryRun({ manifest, live }).result);
    const home = manifest.metadata.namespace && {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: manifest.metadata.namespace, annotations: { 'falsework.dev/created-for': createdFor } },
    };
    if (home && !this.objects.has(keyOf(home))) this.create(home);
    return this.create(manifest);
  }

  dryRun({ manifest, live }) {
    const { uid, managedFields } = live?.metadata ?? {};
    return {
      result: { ...manifest, metadata: { ...manifest.metadata, uid, managedFields } },
      faults: [],
      warnings: [],
    };
  }

  edit(object, fields) {
    return this.put({ ...this.objects.get(keyOf(object)), ...fields });
  }

  /** As a restore from backup does. */
  renew(object) {
    const live = this.objects.get(keyOf(object));
    return this.put({
      ...live,
      metadata: { ...live.metadata, uid: `uid-${++this.uids}`, managedFields: [{ manager: 'restore' }] },
    });
  }

  delete(object) {
    this.objects.delete(keyOf(object));
    for (const [key, { kind, metadata }] of this.objects) {
      const isWithin =
        object.kind === 'Namespace' ? metadata.namespace === object.metadata.name : kind === object.spec?.names?.kind;
      if (isWithin) this.objects.delete(key);
    }
  }

  /** Everything is visible here, so every object has all others for its neighbours. */
  observe() {
    const all = [...this.objects.values()];
    return {
      live: new Map(this.objects),
      files: new Map(),
      autoscalers: all.filter(({ kind }) => kind === 'HorizontalPodAutoscaler'),
      replicasPaths: new Map(),
      begunJobs: new Set(all.filter(({ kind }) => kind === 'Job').map(({ metadata }) => metadata.uid)),
      captures: {},
      claims: all.filter(({ kind }) => kind === 'PersistentVolumeClaim'),
      neighbours: { get: () => all },
      dependants: all,
      outputs: {},
      unreadable: new Map(),
      related: new Map(),
    };
  }

  private put(given) {
    const object =
      given.kind === 'Job' ? { ...given, status: { conditions: [{ type: 'Complete', status: 'True' }] } } : given;
    this.objects.set(keyOf(object), object);
    for (const { metadata, spec } of object.spec?.volumeClaimTemplates ?? []) {
      const name = `${metadata.name}-${object.metadata.name}-0`;
      const claim = {
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { name, namespace: object.metadata.namespace, labels: object.spec.selector.matchLabels },
        spec,
      };
      if (!this.objects.has(keyOf(claim))) this.create(claim, 'kube-controller-manager');
    }
    return object;
  }
}

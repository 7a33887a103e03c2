import { keyOf, refOf } from '../../src/protocol/objects.js';
import { eventually } from '../support/waiting.js';
import { clusterHelper, PARTS, RELEASES } from './operations.js';
import { claimsOf } from './server/kinds.js';

const asStranger = { fieldManager: 'stranger' };
export const OUTCOMES = {
  InvalidInput: 'refused',
  StepFailed: 'failed',
  Stopped: 'cancelled',
  Superseded: 'superseded',
};

/** A cluster as the model sees it, and as the stranger acts on it. Its two kinds differ in how they run a deploy. */
export class World {
  constructor(
    readonly kube,
    readonly namespace,
  ) {}

  /** Once the controllers have made and deleted what they will. */
  async objects() {
    await this.ensureHome();
    const { kube, namespace: home } = this;
    return eventually(async () => {
      const listed = [
        ...['claim', 'config', 'user', 'set', 'thing', 'tenant'].map((name) => refOf(PARTS[name](home))),
        { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace: home },
      ].map((selection) => kube.list(selection).catch(unlessAbsent));
      const helpers = RELEASES.map((release) => clusterHelper(home, release));
      const named = [PARTS.namespace(home), PARTS.definition(home), this.home, ...helpers].map((object) =>
        kube.get(refOf(object)),
      );
      const all = (await Promise.all([...listed, ...named]))
        .flat()
        .filter((each) => each && each.metadata.name !== 'kube-root-ca.crt')
        .filter(({ metadata }) => !metadata.labels?.['falsework.dev/summary']);
      const uids = all.map(({ metadata }) => metadata.uid);
      // A claim that a pod mounts stays marked for as long as the pod runs.
      const going = all.find(
        ({ kind, metadata: { name, deletionTimestamp, ownerReferences } }) =>
          (deletionTimestamp && !name.startsWith('disk-') && kind !== 'Lease') ||
          ownerReferences?.some((owner) => owner.kind === 'ConfigMap' && !uids.includes(owner.uid)),
      );
      if (going) throw new Error(`${going.metadata.name} is still being deleted`);
      const keys = all.map(keyOf);
      const due = all.flatMap(claimsOf).find((claim) => !keys.includes(keyOf(claim)));
      if (due) throw new Error(`${due.metadata.name} has yet to be made`);
      return all;
    });
  }

  async create(object) {
    await this.ensureHome();
    await eventually(() => this.kube.create(object, asStranger));
  }

  edit = (object, fields) => this.kube.patch(refOf(object), 'merge', fields, asStranger);
  remove = (object) => this.kube.delete(refOf(object));

  /** Claims are left as they are, since a pod may hold them. */
  async restore(objects) {
    for (const { metadata, status, ...content } of objects.filter(({ kind }) => kind !== 'PersistentVolumeClaim')) {
      const { name, namespace, labels, annotations } = metadata;
      await this.remove({ ...content, metadata });
      await this.create({ ...content, metadata: { name, namespace, labels, annotations } });
    }
  }

  /** This is all that a superseding run does to the one that holds the release. */
  protected supersede(name) {
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      name: `falsework.${name}`,
      namespace: this.namespace,
    };
    return this.kube.patch(lease, 'merge', { metadata: { annotations: { 'falsework.dev/wanted-by': 'a-later-run' } } });
  }

  protected async ensureHome() {
    if (!(await this.kube.get(refOf(this.home)))) await this.kube.create(this.home, asStranger);
  }

  private get home() {
    return { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } };
  }
}

export function unlessAbsent(error) {
  if (!['KindNotServed', 'NotFound'].includes(error.name)) throw error;
  return [];
}

import { PROVISIONER } from '../../src/sandbox/nodes/provisioner.js';
import { kube, list, plan, setPodRules, statefulSet, step } from '../support/index.js';

const GROWING = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'growing' },
  provisioner: PROVISIONER,
  allowVolumeExpansion: true,
};
const gates = ['isLeader', 'mayStop', 'beforeStop', 'recovered', 'beforeAdd', 'beforeRemove', 'mayRemove'];
const members = Object.fromEntries(gates.map((name) => [name, { exec: [name, '${member.name}'] }]));

/** Also gives the pods that were made, in order. */
async function deploy(client, namespace, { tag, replicas, storage }) {
  const claim = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], storageClassName: 'growing', resources: { requests: { storage } } },
  };
  const db = statefulSet('db', { image: `db:${tag}`, spec: { replicas, volumeClaimTemplates: [claim] } });
  const before = (await list('Pod', namespace)).map(({ metadata }) => metadata.uid);
  const { revision } = await client.deploy(plan(namespace, [step('db', [db], { members })]));
  const pods = (await list('Pod', namespace)).sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  return {
    revision,
    made: pods.filter(({ metadata }) => !before.includes(metadata.uid)).map(({ metadata }) => metadata.name),
  };
}

export const MEMBERS_LIFE = {
  operations: {
    async install(client, namespace) {
      await kube.apply(GROWING);
      await setPodRules(namespace, [{ match: '', commands: [{ match: '^isLeader db-[02]' }] }]);
      return deploy(client, namespace, { tag: 1, replicas: 2, storage: '1Gi' });
    },
    add: (client, namespace) => deploy(client, namespace, { tag: 1, replicas: 3, storage: '1Gi' }),
    roll: (client, namespace) => deploy(client, namespace, { tag: 2, replicas: 3, storage: '1Gi' }),
    grow: (client, namespace) => deploy(client, namespace, { tag: 2, replicas: 3, storage: '2Gi' }),
    remove: (client, namespace) => deploy(client, namespace, { tag: 2, replicas: 2, storage: '2Gi' }),
  },
};

export const MEMBERS_RESULTS = [['db-0', 'db-1'], ['db-2'], ['db-2', 'db-0', 'db-1'], [], []].map((made, at) => ({
  revision: at + 1,
  made,
}));

import { expect, test } from '@jest/globals';
import {
  claim,
  client,
  deployment,
  eventually,
  failureOf,
  get,
  kube,
  names,
  secret,
  service,
  setPodRules,
} from '../../support/index.js';
import { isCreated, isDeleted, isReady, releaseOf, timeline } from './support.js';

const uidOf = async (kind, namespace, name) => (await get(kind, namespace, name)).metadata.uid;
const create = (namespace, object) =>
  kube.create({ ...object, metadata: { ...object.metadata, namespace } }, { fieldManager: 'old-operator' });

test.concurrent('five workloads start in order, and optional ones go and come back to their claims', async () => {
  const { namespace, resource } = releaseOf('submarine/submarine.yaml');
  const seen = await timeline(namespace, ['Deployment', 'StatefulSet']);
  await client.deploy(resource());
  (await seen()).expectOrder([/database|minio/, isReady], [/server|mlflow/, isCreated]);
  expect(await client.deploy(resource())).toMatchObject({ changed: false });

  const claimUid = await uidOf('PersistentVolumeClaim', namespace, 'submarine-mlflow-pvc');
  const password = (await get('Secret', namespace, 'submarine-database-secret')).data;
  await client.deploy(resource((spec) => (spec.mlflow.enabled = spec.tensorboard.enabled = false)));
  expect(await names('Deployment', namespace)).toEqual(['submarine-minio', 'submarine-server']);
  expect(await names('Service', namespace)).toEqual([
    'submarine-database',
    'submarine-minio-service',
    'submarine-server',
  ]);

  await client.deploy(resource());
  expect(await names('Deployment', namespace)).toHaveLength(4);
  expect(await uidOf('PersistentVolumeClaim', namespace, 'submarine-mlflow-pvc')).toBe(claimUid);
  expect((await get('Secret', namespace, 'submarine-database-secret')).data).toEqual(password);
});

test.concurrent("an upgrade to 0.8 adds the agent, and gives served models minio's keys", async () => {
  const { namespace, resource } = releaseOf('submarine/submarine.yaml', (spec) => (spec.minio.secretKey = 'the-key'));
  await client.deploy(resource());
  await client.deploy(resource((spec) => (spec.version = '0.8.0')));
  expect((await get('Deployment', namespace, 'submarine-agent')).status.readyReplicas).toBe(1);
  const { data } = await get('Secret', namespace, 'submarine-serve-secret');
  expect(atob(data.RCLONE_CONFIG_S3_SECRET_ACCESS_KEY)).toBe('the-key');
});

test.concurrent('a Secret that is named and missing is an error, until it exists', async () => {
  const { namespace, resource } = releaseOf(
    'submarine/submarine.yaml',
    (spec) => (spec.database.mysqlRootPasswordSecret = 'root'),
  );
  expect((await failureOf(client.deploy(resource()))).message).toContain('Secret "root" does not exist');
  await setPodRules(namespace, []);
  await create(namespace, secret('root', { MYSQL_ROOT_PASSWORD: 'mine' }));
  expect(await client.deploy(resource())).toMatchObject({ revision: 1 });
});

test.concurrent("another controller's database Deployment is migrated on request, and keeps its claim", async () => {
  const { namespace, resource } = releaseOf('submarine/submarine.yaml', (spec) => (spec.database.storageSize = '1Gi'));
  await setPodRules(namespace, [{ match: '^submarine-database-.*-', stopAfter: '1s' }]);
  const volumes = [{ name: 'volume', persistentVolumeClaim: { claimName: 'submarine-database-pvc' } }];
  const plainKey = { name: 'submarine-minio-container', env: [{ name: 'MINIO_SECRET_KEY', value: 'plain' }] };
  for (const object of [
    claim('submarine-database-pvc'),
    service('submarine-database', { ports: [{ port: 3306 }] }),
    deployment('submarine-database', { pod: { volumes } }),
    deployment('submarine-minio', { container: plainKey }),
  ]) {
    await create(namespace, object);
  }
  await eventually(async () =>
    expect((await get('Deployment', namespace, 'submarine-database')).status.readyReplicas).toBe(1),
  );
  const claimUid = await uidOf('PersistentVolumeClaim', namespace, 'submarine-database-pvc');
  const seen = await timeline(namespace, ['Pod', 'StatefulSet']);

  expect((await failureOf(client.deploy(resource()))).message).toMatch(/Deployment \S+submarine-database.*--adopt/);
  await client.deploy(resource(), { adopt: true });

  (await seen()).expectOrder([/^Pod submarine-database-.*-/, isDeleted], [/^StatefulSet/, isCreated]);
  expect(await get('Deployment', namespace, 'submarine-database')).toBeUndefined();
  expect((await get('Service', namespace, 'submarine-database')).spec.clusterIP).toBe('None');
  expect(await uidOf('PersistentVolumeClaim', namespace, 'submarine-database-pvc')).toBe(claimUid);
  expect(JSON.stringify((await get('Deployment', namespace, 'submarine-minio')).spec)).not.toContain('plain');
});

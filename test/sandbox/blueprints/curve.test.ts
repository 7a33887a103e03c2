import { expect, test } from '@jest/globals';
import { client, failureOf, get, list, names, setPodRules, stepIn } from '../../support/index.js';
import { isCreated, isDeleted, isReady, releaseOf, timeline } from './support.js';

const KINDS_OF_WORKLOAD =
  /etcd|mds|chunkserver|metaserver|snapshotclone|prometheus|grafana|exporter|prepare|physical|logical/;

async function countsIn(namespace) {
  const counts = {};
  for (const name of [...(await names('Deployment', namespace)), ...(await names('Job', namespace))]) {
    const [kind] = KINDS_OF_WORKLOAD.exec(name) ?? [name];
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
  return counts;
}

const block =
  ({ devices = 1, snapshots = false, monitoring = false }) =>
  (spec) => {
    spec.storage.devices.length = devices;
    spec.snapShotClone.enable = snapshots;
    spec.monitor.enable = monitoring;
  };

const BLOCK = { etcd: 3, mds: 3, prepare: 3, chunkserver: 3, physical: 1, logical: 1 };
const FILE = { etcd: 3, mds: 3, metaserver: 3, logical: 1 };
const MONITORING = { prometheus: 1, grafana: 1, exporter: 3 };

test.concurrent.each([
  ['block alone', 'block', block({ devices: 2 }), { ...BLOCK, prepare: 6, chunkserver: 6 }],
  ['block with snapshotclone', 'block', block({ snapshots: true }), { ...BLOCK, snapshotclone: 3 }],
  ['block with monitoring', 'block', block({ monitoring: true }), { ...BLOCK, ...MONITORING }],
  ['file with monitoring', 'file', (spec) => (spec.monitor = { enable: true }), { ...FILE, ...MONITORING }],
  ['one host', 'one-host', undefined, BLOCK],
])('%s deploys exactly its components, and leaves no placeholder', async (_, file, edit, counts) => {
  const { namespace, resource } = releaseOf(`curve/${file}.yaml`, edit);
  await client.deploy(resource());
  expect(await countsIn(namespace)).toEqual(counts);
  const files = (await list('ConfigMap', namespace)).flatMap(({ data }) => Object.entries(data));
  const settings = files.filter(([name]) => name.endsWith('.conf')).map(([, text]) => text.replace(/#.*/g, ''));
  expect(settings.filter((text) => text.includes('initial-cluster: etcd00=http://'))).toHaveLength(3);
  expect(settings.filter((text) => text.includes('${'))).toEqual([]);
  expect(await client.deploy(resource())).toMatchObject({ revision: 1, changed: false });
});

test.concurrent('block with both: nothing starts before what it needs, and the sync Deployment goes last', async () => {
  const { namespace, resource } = releaseOf('curve/block.yaml', block({ snapshots: true, monitoring: true }));
  await setPodRules(namespace, [{ match: '^prepare-', hold: true }]);
  const seen = await timeline(namespace, ['Deployment', 'Job']);
  const run = await client.startDeploy(resource());
  // Formatting holds up only the chunkservers.
  await stepIn(run, 'physical-pool', 'ready');
  await stepIn(run, 'format', 'running');
  await setPodRules(namespace, []);
  await run.result();

  expect(await countsIn(namespace)).toEqual({ ...BLOCK, ...MONITORING, snapshotclone: 3 });
  const { expectOrder } = await seen();
  for (const [need, dependant] of [
    [/sync/, /etcd|grafana|prepare/],
    [/etcd/, /mds/],
    [/mds/, /physical/],
    [/physical|prepare/, /chunkserver/],
    [/chunkserver/, /logical/],
    [/logical/, /snapshotclone/],
  ]) {
    expectOrder([need, isReady], [dependant, isCreated]);
  }
  expectOrder([/^(Job|Deployment) /, isReady], [/sync/, isDeleted]);
});

test.concurrent('file alone: metaservers start after the pool, and the sync Deployment goes last', async () => {
  const { namespace, resource } = releaseOf('curve/file.yaml');
  const seen = await timeline(namespace, ['Deployment', 'Job']);
  await client.deploy(resource());
  expect(await countsIn(namespace)).toEqual(FILE);
  const { expectOrder } = await seen();
  expectOrder([/mds/, isReady], [/logical/, isCreated]);
  expectOrder([/logical/, isReady], [/metaserver/, isCreated]);
  expectOrder([/^(Job|Deployment) /, isReady], [/sync/, isDeleted]);
});

test.concurrent('a dry run lists the devices that would be formatted on each node, and writes nothing', async () => {
  const { namespace, resource } = releaseOf('curve/block.yaml', block({ devices: 2 }));
  const { steps } = await client.deploy(resource(), { dryRun: true });
  expect(steps.find(({ name }) => name === 'format').changes.flatMap(({ note }) => note ?? [])).toEqual(
    [1, 2, 3].flatMap((node) => ['vdc', 'vdd'].map((device) => `Formats /dev/${device} on node${node}`)),
  );
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent('an unknown node, a port clash and a wrong type are refused together, before any write', async () => {
  const { namespace, resource } = releaseOf('curve/block.yaml');
  const faulty = resource((spec) => {
    spec.storage.nodes[2] = 'node9';
    spec.mds.dummyPort = 8201;
    spec.storage.copySets = 'many';
  });
  const { name, problems } = await failureOf(client.deploy(faulty));
  expect([name, ...problems.map(({ path }) => path.join('.'))]).toEqual([
    'InvalidInput',
    'spec.storage.copySets',
    'spec.storage.nodes.2',
    'spec.storage.port',
  ]);
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

import { expect, test } from '@jest/globals';
import { examples } from '../../pure/blueprints/support.js';
import { client, eventually, get, kube, list, names, ref, setPodRules, stepIn, unique } from '../../support/index.js';
import { downAfterEach, releaseOf, timeline } from './support.js';

const POOL = { apiVersion: 'apps.openyurt.io/v1beta1', kind: 'NodePool' };
const apply = (object) => eventually(() => kube.apply(object, { fieldManager: 'test' }));
const podOf = (spec) => spec.workloadTemplate.deploymentTemplate.spec.template.spec;

/** Pools are cluster-wide, so each test marks its own. They have no nodes, so the pods are pinned to one. */
async function daemonOver(poolNames) {
  const owner = unique();
  const pool = (name, spec = {}) => ({ ...POOL, metadata: { name: `${name}-${owner}`, labels: { owner } }, spec });
  for (const object of [...examples('node-pools/crds.yaml'), ...poolNames.map((name) => pool(name))])
    await apply(object);
  const release = releaseOf('node-pools/daemon.yaml', (spec) => {
    spec.nodepoolSelector = { matchLabels: { owner } };
    podOf(spec).nodeName = 'node1';
  });
  const poolsWith = async (kind) => (await names(kind, release.namespace)).map((name) => name.split('-')[1]);
  return { ...release, owner, pool, poolsWith };
}

test.concurrent('an update goes in batches, each of which must be healthy before the next', async () => {
  const { namespace, resource } = await daemonOver(['a', 'b', 'c', 'd', 'e']);
  await client.deploy(resource());
  await setPodRules(namespace, [{ match: '^cache-b', image: ':next$', hold: true }]);
  const seen = await timeline(namespace, ['Deployment']);
  const run = await client.startDeploy(resource((spec) => (podOf(spec).containers[0].image = 'cache:next')));
  await stepIn(run, 'pools', 'running', /^Deployment cache-b[^(]*$/);
  const generations = async () => (await list('Deployment', namespace)).map(({ metadata }) => metadata.generation);
  expect(await generations()).toEqual([2, 2, 1, 1, 1]);

  await setPodRules(namespace, []);
  await run.result();
  expect(await generations()).toEqual([2, 2, 2, 2, 2]);
  expect(Math.max(...downAfterEach((await seen()).events).map((down) => down.length))).toBe(2);
});

test.concurrent('workloads and Services follow the pools, their taints and an overrider, down to no pool', async () => {
  const { namespace, resource, owner, pool, poolsWith } = await daemonOver(['a']);
  await apply(pool('b', { taints: [{ key: 'site', effect: 'NoSchedule' }] }));
  await client.deploy(resource());
  const workload = () => get('Deployment', namespace, `cache-b-${owner}`);
  const { metadata, spec } = await workload();
  expect(spec.template.spec.tolerations).toEqual([{ key: 'site', effect: 'NoSchedule', operator: 'Exists' }]);

  const [overrider] = examples('node-pools/overrider.yaml');
  const entries = [{ pools: [`b-${owner}`], items: [{ replicas: 2 }] }];
  await apply({ ...overrider, metadata: { name: 'cache', namespace }, entries });
  await Promise.all([apply(pool('b')), apply(pool('c')), kube.delete({ ...POOL, name: `a-${owner}` })]);
  await client.deploy(resource());
  expect([await poolsWith('Deployment'), await poolsWith('Service')]).toEqual([
    ['b', 'c'],
    ['b', 'c'],
  ]);
  expect(await workload()).toMatchObject({ metadata: { uid: metadata.uid }, status: { readyReplicas: 2 } });
  expect((await workload()).spec.template.spec.tolerations).toBeUndefined();

  for (const name of ['b', 'c']) await kube.delete({ ...POOL, name: `${name}-${owner}` });
  await client.deploy(resource());
  expect(await poolsWith('Deployment')).toEqual([]);
});

test.concurrent('without OpenYurt, a Plan fans out over the values of a node label', async () => {
  const label = `example.com/${unique('zone')}`;
  const setZone = (node, zone) =>
    kube.patch(ref('Node', undefined, node), 'merge', { metadata: { labels: { [label]: zone } } });
  const { namespace, resource } = releaseOf('node-pools/by-label.yaml');
  const plan = JSON.parse(JSON.stringify(resource()).replaceAll('topology.kubernetes.io/zone', label));
  await Promise.all([setZone('node1', 'east'), setZone('node2', 'west')]);
  await client.deploy(plan);
  const placed = async () =>
    (await list('Pod', namespace)).map(({ metadata, spec }) => `${metadata.labels.zone} ${spec.nodeName}`);
  expect(await placed()).toEqual(['east node1', 'west node2']);

  await Promise.all([setZone('node2', null), setZone('node3', 'north')]);
  await client.deploy(plan);
  expect(await placed()).toEqual(['east node1', 'north node3']);
});

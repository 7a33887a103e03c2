import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  get,
  kube,
  names,
  plan,
  ref,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import {
  admit,
  apply,
  documentsIn,
  example,
  gone,
  install,
  installOurs,
  launchOperator,
  ranExactly,
  reaches,
  saying,
} from './support.js';

beforeAll(() =>
  Promise.all([installOurs(), install(documentsIn(readFileSync('examples/node-pools/crds.yaml', 'utf8')))]),
);

test.concurrent(
  'what changed while the operator was down is picked up, and a run in flight is not doubled',
  async () => {
    const namespace = unique('down');
    await admit(namespace, ['Plan', 'YurtAppDaemon']);
    const pool = (name) => ({
      apiVersion: 'apps.openyurt.io/v1beta1',
      kind: 'NodePool',
      metadata: { name: `${name}-${namespace}`, labels: { owner: namespace } },
    });
    const daemon = example('node-pools/daemon.yaml', namespace);
    daemon.spec.nodepoolSelector = { matchLabels: { owner: namespace } };
    // The pools have no nodes.
    daemon.spec.workloadTemplate.deploymentTemplate.spec.template.spec.nodeName = 'node1';
    const serves = (...pools) => reaches(daemon, 'Ready', { nodepools: pools.map((name) => `${name}-${namespace}`) });
    const slow = plan(namespace, [step('slow', [deployment('slow')])], {}, 'slow');
    const simple = (name, key) => plan(namespace, [step(name, [configMap(name, { key })])], {}, name);
    await setPodRules(namespace, [{ match: '^slow', hold: true }]);
    for (const object of [pool('a'), pool('b'), daemon, slow, simple('edited', '1'), simple('deleted', '1')])
      await apply(object);

    const first = await launchOperator([namespace]);
    await serves('a', 'b');
    await reaches(slow, 'Progressing', saying('Step slow'));
    for (const name of ['edited', 'deleted']) await reaches(simple(name, '1'), 'Ready');
    await first.kill();

    await Promise.all([
      apply(pool('c')),
      kube.delete(refOf(pool('a'))),
      apply(simple('edited', '2')),
      kube.delete(refOf(simple('deleted', '1'))),
      setPodRules(namespace, []),
    ]);
    await ranExactly(slow, ['COMPLETED']);
    await launchOperator([namespace]);
    await serves('b', 'c');
    await reaches(simple('edited', '2'), 'Ready', { revision: 2 });
    await reaches(slow, 'Ready', { revision: 1 });
    await gone(simple('deleted', '1'));
    expect(await names('ConfigMap', namespace)).toEqual(['edited']);
    expect(await names('Deployment', namespace)).toEqual([`cache-b-${namespace}`, `cache-c-${namespace}`, 'slow']);

    // With the operator up, a pool's status starts nothing, and its going does.
    await apply({ ...pool('b'), status: { readyNodeNum: 3 } });
    await kube.delete(refOf(pool('c')));
    await serves('b');
    await ranExactly(daemon, ['COMPLETED', 'COMPLETED', 'COMPLETED']);
    await ranExactly(slow, ['COMPLETED']);
  },
);

test.concurrent(
  'a ConfigMap that a blueprint reads is named while it is missing, and followed once it is there',
  async () => {
    const [namespace, unserved] = [unique('config'), unique('unserved')];
    await Promise.all([
      admit(namespace, ['DorisCluster']),
      admit(unserved, ['DorisCluster']),
      launchOperator([namespace]),
    ]);
    const doris = example('doris/cluster.yaml', namespace);
    const { persistentVolumes } = doris.spec.feSpec;
    doris.spec = { feSpec: { image: 'fe:1', replicas: 1, persistentVolumes, configMapInfo: { configMapName: 'fe' } } };
    const ignored = await apply({ ...doris, metadata: { name: 'sales', namespace: unserved } });
    await apply(doris);
    await reaches(doris, 'Failed', saying('ConfigMap "fe" does not exist'));

    const configure = (port) => apply(configMap('fe', { 'fe.conf': `http_port = ${port}` }, { namespace }));
    const ports = async () => (await get('Service', namespace, 'sales-fe-service')).spec.ports.map(({ port }) => port);
    await configure(8031);
    await reaches(doris, 'Ready', { revision: 1 });
    await configure(8032);
    await eventually(async () => expect(await ports()).toContain(8032));
    await reaches(doris, 'Ready', { revision: 2 });
    await kube.delete(ref('ConfigMap', namespace, 'fe'));
    await reaches(doris, 'Failed', saying('ConfigMap "fe" does not exist'));
    expect((await client.status(doris.metadata)).revision).toMatchObject({ number: 2, outcome: 'succeeded' });
    expect(await kube.get(refOf(ignored))).toEqual(ignored);
  },
);

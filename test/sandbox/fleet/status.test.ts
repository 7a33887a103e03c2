import { once } from 'node:events';
import { createServer } from 'node:net';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import { markOf } from '../../../src/release/marks.js';
import { readFixture, RELEASES } from '../../released/releases.js';
import { restore } from '../../released/stored.js';
import {
  client,
  clientOf,
  configMap,
  deployment,
  eventually,
  kube,
  plan,
  ref,
  secret,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { customKind, isGone } from '../readiness/support.js';
import { fleetWith, kubeconfigAlsoFor, planWith, viewerOf } from './support.js';

const withPods = (more = {}) =>
  planWith('one', [
    step('pods', [deployment('web', { spec: { replicas: 1 } }), secret('login', { password: 'open-sesame' })], more),
  ]);
const edit = (kind, namespace, patch, options = {}) =>
  kube.patch(ref(kind, namespace, 'web'), 'merge', patch, { fieldManager: 'kubectl', ...options });

test.concurrent('the view role sees what an administrator does, in the cluster or in its namespaces', async () => {
  const { must, namespace, status, first } = fleetWith({ files: { 'plan.json': withPods() } });
  await must('deploy web --env dev --set tag=v2');
  await must('deploy web --env prod');
  await must('freeze --env dev --reason incident');
  await edit('ConfigMap', namespace('us'), { data: { text: 'hotfix' } });
  await setPodRules(namespace('eu'), [{ match: '', hold: true }]);
  await eventually(async () => expect((await status()).releases[0].health).toBe('degraded'));
  const { releases } = await status();
  expect(releases).toMatchObject([
    { target: 'eu', health: 'degraded', reason: expect.stringContaining('0 of 1 ready'), drift: false },
    {
      target: 'dev',
      health: 'ready',
      version: { commit: first, params: { tag: 'v2' } },
      frozen: { reason: 'incident' },
    },
    { target: 'us', health: 'ready', drift: true, isBehind: true },
  ]);
  for (const namespaces of [undefined, ['dev', 'eu', 'us'].map(namespace)]) {
    const KUBECONFIG = await viewerOf(namespaces);
    await eventually(async () => expect((await status('', { env: { KUBECONFIG } })).releases).toEqual(releases));
    expect(await must(`list -n ${namespace('dev')}`, { env: { KUBECONFIG } })).toMatch(/web +1 +succeeded .* tag=v2/);
    expect(await must(`status web -n ${namespace('us')}`, { env: { KUBECONFIG } })).toMatch(
      /pods +1 of 1 ready[^]*ConfigMap .*web was changed/,
    );
  }
  const KUBECONFIG = await viewerOf([namespace('dev')]);
  await eventually(async () =>
    expect((await status('', { env: { KUBECONFIG } })).releases.map(({ health }) => health)).toEqual([
      'unreachable',
      'unreachable',
      'ready',
    ]),
  );
  for (const COLUMNS of ['80', '40']) {
    const [table] = (await must('status', { env: { COLUMNS } })).split('\n\n');
    expect(table.split('\n').filter(({ length }) => length > Number(COLUMNS))).toEqual([]);
    expect(table).toContain('degraded');
  }
});

test.concurrent('drift is what a deploy would repair', async () => {
  const { must, namespace, open } = fleetWith({
    files: {
      'plan.json': withPods({ ignore: [{ kind: 'Deployment', paths: ['/spec/template/spec/containers/0/image'] }] }),
    },
  });
  await must('deploy web --env dev');
  const [fleet, dev] = [await open(), namespace('dev')];
  const expectDrift = async (drifted) => {
    const [row] = (await fleet.status({ env: 'dev' })).releases;
    const { drift } = await client.status({ name: 'web', namespace: dev });
    expect([row.drifted ?? [], drift.map(({ object, state }) => `${object} was ${state}`)]).toEqual([drifted, drifted]);
  };
  await edit('Deployment', dev, { metadata: { annotations: { note: 'harmless' } } });
  await kube.patch(
    ref('Deployment', dev, 'web'),
    'json',
    [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'app:2' }],
    { fieldManager: 'updater' },
  );
  await edit('Deployment', dev, { metadata: { annotations: { note: null } } });
  await expectDrift([]);
  await edit('Deployment', dev, { spec: { replicas: 2 } });
  await edit('ConfigMap', dev, { data: { text: 'hotfix' } });
  await expectDrift([`ConfigMap ${dev}/web was changed`, `Deployment ${dev}/web was changed`]);
  await edit('Deployment', dev, { spec: { replicas: 1 } });
  await edit('ConfigMap', dev, { data: { text: 'one' } });
  await expectDrift([]);
  await edit('ConfigMap', dev, { data: { tag: null } });
  await kube.delete(ref('Secret', dev, 'login'));
  await expectDrift([`ConfigMap ${dev}/web was changed`, `Secret ${dev}/login was deleted`]);
  await must('deploy web --env dev');
  await expectDrift([]);
});

test.concurrent('a cluster that does not answer is a cell, and a lost Temporal is a warning', async () => {
  const silent = createServer().listen(0, '127.0.0.1').unref();
  await once(silent, 'listening');
  const address = `127.0.0.1:${silent.address().port}`;
  const { must, run } = fleetWith({ targets: { us: { context: 'other', taskQueue: 'other' } } });
  await must('deploy web --env dev');
  const env = { KUBECONFIG: kubeconfigAlsoFor(`https://${address}`), TEMPORAL_ADDRESS: address };
  expect(await run('status', { env })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/web +\w{8} +unreachable 1\/2[^]*us is unreachable: .*does not answer/),
    stderr: expect.stringContaining('what waits is not shown'),
  });
  expect(await run('freeze --env prod --reason why', { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('1 of the 2 namespaces of prod could not be frozen'),
  });
  silent.close();
});

test.concurrent('a kind that has left the cluster concerns only the releases that had it', async () => {
  const { definition, widget } = customKind();
  const steps = [step('kind', [definition]), step('own', [widget('own')], { needs: ['kind'], wait: false })];
  const { must, status } = fleetWith({
    releases: [
      { name: 'web', source: 'plan.json' },
      { name: 'widgets', source: 'widgets.json' },
    ],
    files: { 'widgets.json': plan(undefined, steps) },
  });
  await must('deploy --all --env dev');
  await kube.delete(refOf(definition));
  await isGone(refOf(definition));
  expect((await status('--env dev')).releases).toMatchObject([
    {
      name: 'widgets',
      health: 'degraded',
      drifted: expect.arrayContaining([expect.stringMatching(/own was deleted/)]),
    },
    { name: 'web', health: 'ready' },
  ]);
});

test.concurrent('its requests do not grow with the releases', async () => {
  const names = Array.from({ length: 12 }, (_, at) => `r${at}`);
  const files = Object.fromEntries(
    names.map((name) => [`${name}.json`, plan(undefined, [step('all', [configMap(name), deployment(name)])])]),
  );
  const { file, must, namespace } = fleetWith({
    releases: names.map((name) => ({ name, source: `${name}.json` })),
    files,
  });
  const requests = async () => {
    const own = clientOf({ kubeconfig: await viewerOf([namespace('dev')]) });
    const { transport } = own.sources.clusterAt().kube;
    const [json, paths] = [transport.json.bind(transport), []];
    transport.json = (request) => (paths.push(request.path), json(request));
    const fleet = await own.fleet(file);
    await eventually(async () =>
      expect((await fleet.status({ env: 'dev', health: ['ready'] })).releases).not.toEqual([]),
    );
    paths.length = 0;
    await fleet.status({ env: 'dev' });
    return paths.sort();
  };
  await must('deploy r0 --env dev');
  const few = await requests();
  await must('deploy --all --env dev');
  expect([await requests(), few.length > 3]).toEqual([few, true]);
});

test.concurrent.each(RELEASES)('a release that %s made shows what is known of it', async (version) => {
  const objects = JSON.parse(readFixture(version, 'release.json'));
  const namespace = unique();
  await restore(
    JSON.parse(JSON.stringify(objects).replaceAll(objects[0].metadata.namespace, namespace)).map((each) =>
      withRecordIn(namespace, objects[0].metadata.namespace, each),
    ),
  );
  const { status } = fleetWith({ releases: [{ name: 'app', source: 'plan.json' }], targets: { dev: { namespace } } });
  expect((await status('--env dev')).releases).toMatchObject([
    { revision: 2, health: 'degraded', reason: `Deployment ${namespace}/web: does not exist` },
  ]);
  await kube.create(deployment('web', { metadata: { namespace, labels: markOf({ name: 'app', namespace }) } }));
  const KUBECONFIG = await viewerOf();
  await eventually(async () =>
    expect((await status('--env dev', { env: { KUBECONFIG } })).releases).toMatchObject([
      { revision: null, version: null, health: 'ready' },
    ]),
  );
});

/** Another test has the fixture's own namespace. */
function withRecordIn(namespace, original, object) {
  if (object.type !== 'falsework.dev/release') return object;
  const record = gunzipSync(Buffer.from(object.data.content, 'base64')).toString().replaceAll(original, namespace);
  return { ...object, data: { content: gzipSync(record).toString('base64') } };
}

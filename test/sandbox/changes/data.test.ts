import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  failureOf,
  get,
  job,
  kube,
  plan,
  ref,
  secret,
  service,
  setPodRules,
  statefulSet,
  step,
  unique,
} from '../../support/index.js';

test.concurrent(
  'a new version of a generated password restarts its users once, and a rollback brings the old one back',
  async () => {
    const namespace = unique();
    const web = deployment('web', { container: { envFrom: [{ secretRef: { name: 'db' } }] } });
    const deploy = (version) =>
      client.deploy(plan(namespace, [step('app', [secret('db', { password: { generate: { version } } }), web])]));
    const state = async () => [
      (await get('Secret', namespace, 'db')).data.password,
      (await get('Deployment', namespace, 'web')).metadata.generation,
    ];
    await deploy(undefined);
    await kube.patch(ref('Secret', namespace, 'db'), 'merge', { stringData: { password: 'set-by-hand' } });
    await deploy(1);
    const [first, generation] = await state();

    await deploy(2);
    const rotated = await state();
    expect(rotated).toEqual([expect.not.stringContaining(first), generation + 1]);
    expect((await deploy(2)).changed).toBe(false);
    await kube.delete(ref('Secret', namespace, 'db'));
    await deploy(2);
    expect(await state()).toEqual(rotated);

    await client.rollback({ name: 'app', namespace }, { revision: 1 });
    expect((await state())[0]).toBe(first);
  },
);

test.concurrent('pods that hold data are replaced or removed only with consent', async () => {
  const namespace = unique();
  const db = (options) =>
    plan(namespace, [step('db', [statefulSet('db', options)], { podsHoldData: 'its index is on no volume' })]);
  await client.deploy(db({ spec: { replicas: 1 } }));
  await client.deploy(db({ spec: { replicas: 2 }, metadata: { labels: { a: 'b' } } }));
  for (const change of [{ spec: { replicas: 1 } }, { spec: { replicas: 2 }, image: 'app:2' }])
    expect((await failureOf(client.deploy(db(change)))).message).toMatch(
      /its index is on no volume; .* --delete pod-data/,
    );
  expect(await client.deploy(db({ image: 'app:2' }), { alsoDelete: ['pod-data'] })).toMatchObject({ revision: 3 });
});

test.concurrent(
  "the version that a canary's controller pins a Service to is no drift, and outlives a change",
  async () => {
    const namespace = unique();
    const version = (port) => plan(namespace, [step('web', [service('web', { ports: [{ port }] })])]);
    const pin = { 'rollouts-pod-template-hash': '5d4f' };
    await client.deploy(version(80));
    await kube.patch(
      ref('Service', namespace, 'web'),
      'merge',
      { spec: { selector: pin } },
      { fieldManager: 'rollouts-controller' },
    );
    expect((await client.diff(version(80))).changed).toBe(false);
    for (const port of [81, 82]) await client.deploy(version(port));
    expect((await get('Service', namespace, 'web')).spec.selector).toEqual({ app: 'web', ...pin });
  },
);

test.concurrent('a password stays masked after its rotation, and a return to it is warned of', async () => {
  const namespace = unique();
  const keys = (version, more = []) =>
    plan(namespace, [step('app', [secret('db', { password: { generate: { version } } })]), ...more]);
  await client.deploy(keys(1));
  const old = Buffer.from((await get('Secret', namespace, 'db')).data.password, 'base64').toString();
  await setPodRules(namespace, [{ match: '^tell', fail: 'exit', logs: `login failed with ${old}` }]);
  const { message } = await failureOf(client.deploy(keys(2, [step('tell', [job('tell')], { needs: ['app'] })])));
  expect(message).toContain('login failed with ***');
  expect((await client.diff(keys(1))).warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining('gets an earlier value back'),
    expect.stringContaining('revision 2 has not succeeded'),
  ]);
});

test.concurrent('a rollback goes past a revision that only repaired drift', async () => {
  const namespace = unique();
  const version = (tag) => plan(namespace, [step('app', [configMap('web', { tag })])]);
  for (const tag of ['1', '2']) await client.deploy(version(tag));
  await kube.patch(ref('ConfigMap', namespace, 'web'), 'merge', { data: { tag: 'edited' } });
  await client.deploy(version('2'));
  expect(await client.rollback({ name: 'app', namespace })).toMatchObject({ revision: 4, rollbackTo: 1 });
});

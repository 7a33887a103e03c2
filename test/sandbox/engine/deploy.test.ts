import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  failureOf,
  get,
  job,
  kube,
  list,
  names,
  observe,
  plan,
  ref,
  secret,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

const isAvailable = ({ object }) => object.status?.availableReplicas > 0;

test.concurrent('starts each step when what it needs is ready, and deletes the helper after the last', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^slow', hold: true }]);
  const observer = await observe(namespace, ['Deployment', 'Job']);
  const run = await client.startDeploy(
    plan(namespace, [
      step('helper', [deployment('helper')], { temporary: true }),
      step('slow', [deployment('slow')], { needs: ['helper'] }),
      step('quick', [deployment('quick')], { needs: ['helper'] }),
      step('after-quick', [deployment('after-quick')], { needs: ['quick'] }),
      step('last', [job('last')], { needs: ['slow', 'after-quick'] }),
    ]),
  );
  // A graph, and no waves: this is two levels down while its uncle is still held.
  await stepIn(run, 'after-quick', 'ready');
  expect((await stepIn(run, 'slow', 'running', /0 of 1/)).reason).toContain('Deployment slow');
  await setPodRules(namespace, []);
  expect(await run.result()).toEqual({ revision: 1, changed: true, outputs: {} });

  const events = await observer.events();
  const at = (name, matches) => events.findIndex((event) => event.name === name && matches(event));
  const created = (name) => at(name, ({ type }) => type === 'ADDED');
  for (const [need, dependant] of [
    ['helper', 'slow'],
    ['helper', 'quick'],
    ['quick', 'after-quick'],
    ['slow', 'last'],
  ]) {
    expect(at(need, isAvailable)).toBeGreaterThan(-1);
    expect(created(dependant)).toBeGreaterThan(at(need, isAvailable));
  }
  expect(at('helper', ({ type }) => type === 'DELETED')).toBeGreaterThan(
    at('last', ({ object }) => object.status?.completionTime),
  );
  expect(await names('Deployment', namespace)).toEqual(['after-quick', 'quick', 'slow']);
  expect(await list('Lease', namespace)).toEqual([]);
});

test.concurrent('a repeat writes nothing at all, and starts no helper', async () => {
  const namespace = unique();
  const input = plan(namespace, [
    step('helper', [deployment('helper')], { temporary: true }),
    step('app', [
      deployment('web', { container: { resources: { limits: { cpu: 0.5 } } } }),
      configMap('settings'),
      secret('keys', { a: 'top-secret' }),
      job('migrate'),
    ]),
  ]);
  await client.deploy(input);
  const observer = await observe(namespace, ['Deployment', 'Job', 'ConfigMap', 'Secret', 'Lease']);
  expect(await client.deploy(input)).toEqual({ revision: 1, changed: false, outputs: {} });
  expect(await observer.events()).toEqual([]);
});

test.concurrent('repairs drift, and only where there is some', async () => {
  const namespace = unique();
  const input = plan(namespace, [
    step('app', [deployment('web'), configMap('edited'), configMap('deleted'), configMap('intact')]),
  ]);
  await client.deploy(input);
  const intact = await get('ConfigMap', namespace, 'intact');
  const byHand = { fieldManager: 'kubectl-edit' };
  await kube.patch(ref('ConfigMap', namespace, 'edited'), 'merge', { data: { key: 'other' } }, byHand);
  await kube.patch(
    ref('Deployment', namespace, 'web'),
    'json',
    [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'app:9' }],
    byHand,
  );
  await kube.delete(ref('ConfigMap', namespace, 'deleted'));

  expect(await client.deploy(input)).toMatchObject({ revision: 2, changed: true });
  expect((await get('ConfigMap', namespace, 'edited')).data).toEqual({ key: 'value' });
  expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image).toBe('app:1');
  expect(await names('ConfigMap', namespace)).toEqual(['deleted', 'edited', 'intact']);
  expect(await get('ConfigMap', namespace, 'intact')).toEqual(intact);
  expect(await client.deploy(input)).toMatchObject({ revision: 2, changed: false });
});

test.concurrent('captures files, renders them, and captures again only for a new helper or on request', async () => {
  const namespace = unique();
  const serve = (text) =>
    setPodRules(namespace, [{ match: '^sync', files: { '/etc/app.conf': `${text}\nhost=\${host}\npassword=\n` } }]);
  const captured = { step: 'sync', path: '/etc/app.conf', variables: { host: 'db' } };
  const input = (image) =>
    plan(namespace, [
      step('sync', [deployment('sync', { image })], {
        temporary: true,
        capture: { from: 'sync', paths: ['/etc/app.conf'] },
      }),
      step(
        'config',
        [
          configMap('conf', { 'app.conf': { captured } }),
          secret('login', {
            password: { generate: { length: 12 } },
            'app.conf': {
              captured: { ...captured, settings: { password: { secretKeyRef: { name: 'login', key: 'password' } } } },
            },
          }),
        ],
        { needs: ['sync'] },
      ),
    ]);
  const rendered = async () => (await get('ConfigMap', namespace, 'conf')).data['app.conf'];
  const login = async (key) => Buffer.from((await get('Secret', namespace, 'login')).data[key], 'base64').toString();

  await serve('first');
  await client.deploy(input('app:1'));
  const password = await login('password');
  expect(password).toMatch(/^[A-Za-z0-9]{12}$/);
  expect(await rendered()).toBe('first\nhost=db\npassword=\n');
  expect(await login('app.conf')).toBe(`first\nhost=db\npassword=${password}\n`);

  await serve('second');
  expect(await client.deploy(input('app:1'))).toMatchObject({ changed: false });
  await client.deploy(input('app:1'), { refresh: true });
  expect(await rendered()).toMatch(/^second/);
  await serve('third');
  await client.deploy(input('app:2'));
  expect(await rendered()).toMatch(/^third/);
  await client.rollback({ name: 'app', namespace }, { revision: 1 });
  expect(await rendered()).toMatch(/^first/);
  expect(await login('password')).toBe(password);
  expect(await names('Deployment', namespace)).toEqual([]);
});

test.concurrent(
  'takes optional files from where the pod has them, and leaves out the keys of missing ones',
  async () => {
    const namespace = unique();
    const capture = { from: 'sync', paths: ['/conf'], optional: ['/extra', ['/theme', '/old/theme']] };
    const keys = Object.fromEntries(
      ['extra', 'theme'].map((key) => [key, { captured: { step: 'sync', path: `/${key}` } }]),
    );
    const deployWith = async (image, files) => {
      await setPodRules(namespace, [{ match: '^sync', files: { '/conf': '', ...files } }]);
      return client.deploy(
        plan(namespace, [
          step('sync', [deployment('sync', { image })], { temporary: true, capture }),
          step('config', [configMap('conf', keys), secret('conf', keys)], { needs: ['sync'] }),
        ]),
      );
    };
    const dataOf = async (kind) => (await get(kind, namespace, 'conf')).data;

    const first = await deployWith('app:1', { '/extra': '', '/theme': 'new', '/old/theme': 'old' });
    expect(first.warnings).toBeUndefined();
    expect(await dataOf('ConfigMap')).toEqual({ extra: '', theme: 'new' });

    const second = await deployWith('app:2', { '/old/theme': 'old' });
    expect(second.warnings).toEqual([{ message: expect.stringMatching(/sync lacks optional files, .*: \/extra$/) }]);
    expect(await dataOf('ConfigMap')).toEqual({ theme: 'old' });
    expect(await dataOf('Secret')).toEqual({ theme: btoa('old') });

    await deployWith('app:3', {});
    expect(await dataOf('ConfigMap')).toBeUndefined();
    expect(await dataOf('Secret')).toBeUndefined();
    expect(await deployWith('app:3', {})).toMatchObject({ changed: false });
  },
);

test.concurrent('names a file that the pod does not have', async () => {
  const namespace = unique();
  const sync = step('sync', [deployment('sync')], { temporary: true, capture: { from: 'sync', paths: ['/missing'] } });
  const error = await failureOf(client.deploy(plan(namespace, [sync])));
  expect(error.message).toMatch(/Step sync failed: Deployment .*sync: cannot capture \/missing/);
});

test.concurrent('takes parameters, places steps in their own namespaces, and returns outputs', async () => {
  const [namespace, other] = [unique(), unique()];
  const input = plan(
    namespace,
    [step('web', [deployment('web', { image: 'app:${params.tag}' })], { namespace: other })],
    {
      parameters: { tag: { type: 'string' } },
      outputs: {
        image: { from: ref('Deployment', other, 'web'), value: 'self.spec.template.spec.containers[0].image' },
      },
    },
  );
  expect((await client.deploy(input, { params: { tag: '7' } })).outputs).toEqual({ image: 'app:7' });
  expect(await client.deploy(input, { params: { tag: '7' } })).toEqual({
    revision: 1,
    changed: false,
    outputs: { image: 'app:7' },
  });
});

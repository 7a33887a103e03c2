import { expect, test } from '@jest/globals';
import { PARTS } from '../../model/operations.js';
import {
  claim,
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  kube,
  list,
  names,
  plan,
  ref,
  secret,
  setPodRules,
  statefulSet,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

const byHand = { fieldManager: 'a-colleague' };
const outcomes = async (namespace) => (await client.history({ name: 'app', namespace })).map(({ outcome }) => outcome);
const gate = step('gate', [configMap('gate')], { needs: ['app'], approval: true });

test.concurrent('a rollback gives an adopted Secret back with the keys that it had', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('conf')])]));
  await kube.create(
    { ...secret('legacy', { key: 'only-copy' }), metadata: { name: 'legacy', namespace } },
    { fieldManager: 'kubectl-create' },
  );
  await client.deploy(plan(namespace, [step('app', [configMap('conf'), secret('legacy', { ours: 'added' })])]), {
    adopt: true,
  });
  expect((await client.rollback({ name: 'app', namespace })).kept).toEqual([`Secret ${namespace}/legacy`]);
  const { data, metadata } = await get('Secret', namespace, 'legacy');
  expect([data, metadata.labels]).toEqual([{ key: btoa('only-copy') }, undefined]);
});

test.concurrent('a claim that a stranger mounts after the run was decided is kept, and named', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [configMap('conf'), claim('data')])]));
  const run = await client.startDeploy(plan(namespace, [step('app', [configMap('conf')]), gate]), {
    alsoDelete: ['claims'],
  });
  await stepIn(run, 'gate', 'approval');
  await kube.create(PARTS.user(namespace), byHand);
  await run.approve('gate');
  expect((await run.result()).kept).toEqual([`PersistentVolumeClaim ${namespace}/data`]);
  expect((await get('PersistentVolumeClaim', namespace, 'data')).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent('a change by hand during a wait fails the step, and is not overwritten', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '', image: ':2', hold: true }]);
  const run = await client.startDeploy(plan(namespace, [step('app', [deployment('web', { image: 'app:2' })])]));
  await stepIn(run, 'app', 'running', /ready/);
  await kube.patch(ref('Deployment', namespace, 'web'), 'merge', { spec: deployment('web').spec }, byHand);
  expect((await failureOf(run.result())).message).toContain('"a-colleague" changed it during the run');
  expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image).toBe('app:1');
});

test.concurrent.each([
  [
    'an earlier step is edited',
    (namespace) => kube.patch(ref('ConfigMap', namespace, 'conf'), 'merge', { data: { key: 'theirs' } }, byHand),
    /changed it during the run/,
  ],
  [
    'an earlier step is deleted',
    (namespace) => kube.delete(ref('ConfigMap', namespace, 'conf')),
    /deleted it during the run/,
  ],
  [
    'the record is deleted',
    (namespace) => kube.delete(ref('Secret', namespace, 'falsework.app')),
    /record was deleted/,
  ],
])('a run fails, prunes nothing and cleans up if %s', async (_, interfere, cause) => {
  const [namespace, elsewhere] = [unique(), unique()];
  await client.deploy(plan(namespace, [step('app', [configMap('conf'), configMap('old')])]));
  const helper = step('helper', [configMap('helper')], { temporary: true, namespace: elsewhere });
  const run = await client.startDeploy(
    plan(namespace, [helper, step('app', [configMap('conf')], { needs: ['helper'] }), gate]),
  );
  await stepIn(run, 'gate', 'approval');
  await interfere(namespace);
  await run.approve('gate');
  expect((await failureOf(run.result())).message).toMatch(cause);
  expect(await names('ConfigMap', namespace)).toContain('old');
  expect([await names('ConfigMap', elsewhere), await list('Lease', namespace)]).toEqual([[], []]);
});

test.concurrent('a finalizer that holds up the prune starts no rollback', async () => {
  const namespace = unique();
  await client.deploy(
    plan(namespace, [step('app', [configMap('conf'), configMap('held', {}, { finalizers: ['example.com/never'] })])]),
  );
  await failureOf(
    client.deploy(plan(namespace, [step('app', [configMap('conf')])]), { timeout: '1s', rollbackOnFailure: true }),
  );
  expect(await outcomes(namespace)).toEqual(['succeeded', 'failed']);
});

test.concurrent('a destroy finds a resource whose API version has been retired', async () => {
  const namespace = unique();
  const definition = PARTS.definition(namespace);
  const [stored] = definition.spec.versions;
  const serve = (served) =>
    kube.apply(
      {
        ...definition,
        spec: { ...definition.spec, versions: [stored, { ...stored, name: 'v0', storage: false, served }] },
      },
      byHand,
    );
  const thing = PARTS.thing(namespace);
  const old = { ...thing, apiVersion: thing.apiVersion.replace('v1', 'v0') };
  await serve(true);
  await client.deploy(plan(namespace, [step('app', [old])]));
  await serve(false);
  await eventually(async () => expect((await failureOf(kube.list(old))).name).toBe('KindNotServed'));
  await client.destroy({ name: 'app', namespace });
  expect(await kube.list(thing)).toEqual([]);
});

test.concurrent("a StatefulSet's broken pod does not block its rollback", async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '', image: ':bad', fail: 'crash' }]);
  const version = (image) => plan(namespace, [step('db', [statefulSet('db', { image })], { grace: '0s' })]);
  await client.deploy(version('db:1'));
  await failureOf(client.deploy(version('db:bad')));
  expect((await client.rollback({ name: 'app', namespace })).warnings).toEqual([
    { message: expect.stringContaining('deleted pod db-0') },
  ]);
});

test.concurrent('what kubectl apply accepts deploys, over a hand edit that clashes with it', async () => {
  const namespace = unique();
  const valueFrom = { fieldRef: { fieldPath: 'metadata.name' } };
  const env = [
    { name: 'NAME', value: 'first' },
    { name: 'NAME', valueFrom },
  ];
  const input = (spec) => plan(namespace, [step('app', [deployment('web', { container: { env }, spec })])]);
  await client.deploy(input({}));
  const edit = [
    { op: 'replace', path: '/spec/template/spec/containers/0/env/0', value: { name: 'NAME', value: 'by hand' } },
  ];
  await kube.patch(ref('Deployment', namespace, 'web'), 'json', edit, byHand);
  await client.deploy(input({ strategy: { type: 'Recreate' } }));
  const { spec } = await get('Deployment', namespace, 'web');
  expect(spec).toMatchObject({
    strategy: { type: 'Recreate' },
    template: { spec: { containers: [{ env: [{ valueFrom }] }] } },
  });
  expect(await client.deploy(input({ strategy: { type: 'Recreate' } }))).toMatchObject({ changed: false });
});

test.concurrent('an old secret value is masked in a refusal, a diff and an output', async () => {
  const namespace = unique();
  const input = plan(
    namespace,
    [step('app', [configMap('conf', { '${params.key}': 'x', url: 'a://${params.key}' })])],
    {
      parameters: { key: { secret: true } },
      fixed: [{ name: 'key', value: '${params.key}', reason: 'it encrypts the data' }],
      outputs: { all: { from: ref('ConfigMap', namespace, 'conf'), value: 'self.data' } },
    },
  );
  const { outputs } = await client.deploy(input, { params: { key: 'old-hunter' } });
  const stored = (await list('Secret', namespace)).length;
  const next = { params: { key: 'new-hunter' } };
  const shown = JSON.stringify([
    outputs,
    await client.diff(input, next),
    (await failureOf(client.deploy(input, next))).message,
  ]);
  expect(shown).toContain('a://*** (after)');
  expect(shown).not.toContain('hunter');
  expect(await list('Secret', namespace)).toHaveLength(stored);
});

test.concurrent('what is given back to another release is as it was, and its secrets are never shown', async () => {
  const namespace = unique();
  const frozen = (key) => ({ ...secret('frozen', { key }), immutable: true });
  const objects = (key) => [
    claim('data'),
    statefulSet('db', { pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } }),
    frozen(key),
  ];
  const old = plan(
    namespace,
    [step('app', [...objects('theirs'), configMap('conf', { url: 'x=${params.key}' })])],
    { parameters: { key: { secret: true, default: 'old-hunter' } } },
    'old',
  );
  await client.deploy(old);
  await client.deploy(plan(namespace, [step('rest', [configMap('rest')])]));
  const taking = plan(namespace, [step('app', [...objects('ours'), configMap('conf')], { replace: true })]);
  expect(JSON.stringify(await client.diff(taking, { takeFrom: ['old'] }))).toContain('x=***');
  await client.deploy(taking, { takeFrom: ['old'] });
  await client.rollback({ name: 'app', namespace });
  expect((await get('Secret', namespace, 'frozen')).data.key).toBe(btoa('theirs'));
  const claimChanges = (await client.diff(old)).steps[0].changes.filter(({ object }) => object.includes('Claim'));
  expect(claimChanges).toEqual([]);
});

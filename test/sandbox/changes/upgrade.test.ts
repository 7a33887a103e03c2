import { expect, test } from '@jest/globals';
import {
  claim,
  client,
  configMap,
  deployment,
  failureOf,
  get,
  kube,
  list,
  names,
  observe,
  plan,
  ref,
  service,
  setPodRules,
  statefulSet,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

const mounting = (name) => ({ pod: { volumes: [{ name: 'conf', configMap: { name } }] } });
const onClaim = { pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } };
const podUids = async (namespace, app) =>
  (await list('Pod', namespace))
    .filter(({ metadata }) => metadata.labels.app === app && !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.uid);

test.concurrent('writes only what differs, and restarts the pods that mount changed configuration', async () => {
  const namespace = unique();
  const input = (value) =>
    plan(namespace, [
      step('config', [configMap('changing', { value }), configMap('steady')]),
      step('app', [deployment('reader', mounting('changing')), deployment('other', mounting('steady'))], {
        needs: ['config'],
      }),
    ]);
  await client.deploy(input('1'));
  const before = await podUids(namespace, 'reader');
  const observer = await observe(namespace, ['ConfigMap', 'Deployment']);
  await client.deploy(input('2'));

  expect([...new Set((await observer.events()).map(({ name }) => name))]).toEqual(['changing', 'reader']);
  expect(await podUids(namespace, 'reader')).not.toEqual(before);
  expect(await client.deploy(input('2'))).toMatchObject({ changed: false });
});

test.concurrent('rolls one workload at a time, stops at the first that fails, and mends that one first', async () => {
  const namespace = unique();
  const member = (name, image) => deployment(name, { image, spec: { strategy: { type: 'Recreate' } } });
  const input = (image) =>
    plan(namespace, [
      step(
        'members',
        ['a', 'b', 'c'].map((name) => member(name, image)),
        { rollout: { batchSize: 1 }, grace: '0s' },
      ),
    ]);
  await setPodRules(namespace, [
    { match: '^b-', image: ':bad', fail: 'crash' },
    { match: '', readyAfter: '200ms' },
  ]);
  await client.deploy(input('app:1'));
  const observer = await observe(namespace, ['Deployment']);
  expect((await failureOf(client.deploy(input('app:bad')))).failure.object).toBe(`Deployment ${namespace}/b`);
  expect((await get('Deployment', namespace, 'c')).spec.template.spec.containers[0].image).toBe('app:1');
  await client.deploy(input('app:2'));

  const down = new Set();
  let mostDown = 0;
  for (const { name, object } of await observer.events()) {
    const isUp = object.status.observedGeneration === object.metadata.generation && object.status.availableReplicas > 0;
    down[isUp ? 'delete' : 'add'](name);
    mostDown = Math.max(mostDown, down.size);
  }
  expect([mostDown, down.size]).toEqual([1, 0]);
});

test.concurrent('refuses an immutable change with its cause before any write, and replaces on request', async () => {
  const namespace = unique();
  const selecting = (app) => {
    const web = deployment(app);
    return { ...web, metadata: { name: 'web' } };
  };
  const input = (app, more = {}) =>
    plan(namespace, [
      step('config', [configMap('conf', { app })]),
      step('web', [selecting(app)], { needs: ['config'], ...more }),
    ]);
  await client.deploy(input('one'));
  const error = await failureOf(client.deploy(input('two')));
  expect(error.name).toBe('InvalidInput');
  expect(error.message).toMatch(/spec.selector: field is immutable.*"replace: true" on step web/);
  expect((await get('ConfigMap', namespace, 'conf')).data.app).toBe('one');

  const { steps, problems } = await client.diff(input('two'));
  expect(steps.flatMap(({ changes }) => changes.map(({ action }) => action))).toEqual(['update', 'replace']);
  expect(problems).toHaveLength(1);

  await client.deploy(input('two', { replace: true }));
  expect((await get('Deployment', namespace, 'web')).spec.selector.matchLabels).toEqual({ app: 'two' });
  expect(await podUids(namespace, 'one')).toEqual([]);
});

test.concurrent('does not delete an object for a replacement that would itself be refused', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('web', [deployment('web')])]));
  const broken = deployment('web', { spec: { selector: { matchLabels: { app: 'matches-nothing' } } } });
  const error = await failureOf(client.deploy(plan(namespace, [step('web', [broken], { replace: true })])));
  expect(error.message).toContain('does not match template');
  expect(await names('Deployment', namespace)).toEqual(['web']);
});

test.concurrent('replaces a StatefulSet whose claim templates change, and keeps its claims', async () => {
  const namespace = unique();
  const withMode = (mode) =>
    statefulSet('db', { spec: { volumeClaimTemplates: [claim('data', { accessModes: [mode] })] } });
  await client.deploy(plan(namespace, [step('db', [withMode('ReadWriteOnce')])]));
  const { uid } = (await get('PersistentVolumeClaim', namespace, 'data-db-0')).metadata;
  expect(
    (await failureOf(client.deploy(plan(namespace, [step('db', [withMode('ReadWriteMany')])])))).message,
  ).toContain('spec.volumeClaimTemplates: field is immutable');
  await client.deploy(plan(namespace, [step('db', [withMode('ReadWriteMany')], { replace: true })]));
  expect((await get('StatefulSet', namespace, 'db')).spec.volumeClaimTemplates[0].spec.accessModes).toEqual([
    'ReadWriteMany',
  ]);
  expect((await get('PersistentVolumeClaim', namespace, 'data-db-0')).metadata.uid).toBe(uid);
});

test.concurrent('never replaces a claim', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('db', [claim('data')])]));
  const changed = claim('data', { accessModes: ['ReadWriteMany'] });
  expect(
    (await failureOf(client.deploy(plan(namespace, [step('db', [changed], { replace: true })])))).message,
  ).toContain('never replaced');
});

test.concurrent('turns a Deployment into a StatefulSet on the same claim, with the old pods gone first', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '', stopAfter: '1s' }]);
  await client.deploy(plan(namespace, [step('db', [claim('data'), service('db'), deployment('db', onClaim)])]));
  const { uid } = (await get('PersistentVolumeClaim', namespace, 'data')).metadata;
  const objects = [claim('data'), service('db', { clusterIP: 'None' }), statefulSet('db', onClaim)];
  expect((await failureOf(client.deploy(plan(namespace, [step('db', objects)])))).message).toContain(
    `takes the place of Deployment ${namespace}/db`,
  );

  const observer = await observe(namespace, ['Pod']);
  await client.deploy(plan(namespace, [step('db', objects, { replace: true })]));
  const lives = (await observer.events()).filter(({ type }) => type !== 'MODIFIED');
  expect(lives.map(({ type, name }) => [type, name === 'db-0'])).toEqual([
    ['DELETED', false],
    ['ADDED', true],
  ]);
  expect((await get('Service', namespace, 'db')).spec.clusterIP).toBe('None');
  expect((await get('PersistentVolumeClaim', namespace, 'data')).metadata.uid).toBe(uid);
  expect(await names('Deployment', namespace)).toEqual([]);
});

test.concurrent('leaves replicas to an autoscaler while there is one, with no dip when it comes or goes', async () => {
  const namespace = unique();
  const autoscaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
      minReplicas: 2,
      maxReplicas: 9,
    },
  };
  const deploy = (options, ...others) =>
    client.deploy(
      plan(namespace, [
        step('web', [deployment('web', options)]),
        ...others.map((each) => step('scaling', [each], { needs: ['web'], wait: false })),
      ]),
    );
  const replicas = async () => (await get('Deployment', namespace, 'web')).spec.replicas;
  await deploy({ spec: { replicas: 3 } });
  const observer = await observe(namespace, ['Deployment']);

  await deploy({}, autoscaler);
  expect(await replicas()).toBe(3);
  await kube.patch(
    ref('Deployment', namespace, 'web'),
    'merge',
    { spec: { replicas: 5 } },
    { subresource: 'scale', fieldManager: 'autoscaler' },
  );
  await deploy({ image: 'app:2', spec: { replicas: 3 } }, autoscaler);
  expect(await replicas()).toBe(5);
  expect(await deploy({ image: 'app:2', spec: { replicas: 3 } }, autoscaler)).toMatchObject({ changed: false });
  await deploy({ image: 'app:2', spec: { replicas: 4 } });
  expect(await replicas()).toBe(4);
  expect(Math.min(...(await observer.events()).map(({ object }) => object.spec.replicas))).toBe(3);
});

test.concurrent('a fix supersedes a rollout that is stuck', async () => {
  const namespace = unique();
  const stuck = await client.startDeploy(
    plan(namespace, [step('web', [deployment('web', { sim: { hold: 'true' } })])]),
  );
  await stepIn(stuck, 'web', 'running', /ready/);
  const fix = plan(namespace, [step('web', [deployment('web')])]);
  const busy = await failureOf(client.deploy(fix));
  expect([busy.name, busy.holder.workflowId]).toEqual(['Busy', stuck.info.workflowId]);
  await client.deploy(fix, { ifBusy: 'supersede' });
  expect((await failureOf(stuck.result())).name).toBe('Superseded');
  expect((await client.history({ name: 'app', namespace })).map(({ outcome }) => outcome)).toEqual([
    'superseded',
    'succeeded',
  ]);
});

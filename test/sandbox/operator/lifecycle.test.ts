import { beforeAll, expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import { findTool } from '../../../src/sandbox/index.js';
import {
  claim,
  client,
  configMap,
  deployment,
  eventually,
  fileWith,
  get,
  kube,
  launch,
  names,
  plan,
  ref,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import {
  admit,
  annotate,
  apply,
  current,
  eventsOf,
  example,
  gone,
  installOurs,
  launchOperator,
  ranExactly,
  reaches,
  runsOf,
  saying,
} from './support.js';

const steady = Object.fromEntries(
  ['kubectl', 'fix', 'doomed', 'kinds', 'adopt', 'health'].map((key) => [key, unique(key)]),
);
const eager = Object.fromEntries(['drift', 'retry'].map((key) => [key, unique(key)]));

beforeAll(async () => {
  await installOurs('Plan', 'OperatorFleet');
  await Promise.all(Object.values({ ...steady, ...eager }).map((each) => admit(each, ['Plan', 'OperatorFleet'])));
  // Two serve the same resources, so each count of runs below also shows that neither doubles a deploy.
  await Promise.all([
    launchOperator(steady),
    launchOperator(steady),
    launchOperator(eager, ['--interval=4s', '--retry-after=1s']),
  ]);
});

const web = (namespace, options = {}, more = {}) => plan(namespace, [step('web', [deployment('web', options)], more)]);
const reasonsOf = async (resource) => (await eventsOf(resource)).map(({ reason }) => reason);

test.concurrent('kubectl alone applies, waits for, shows and deletes a release', async () => {
  const namespace = steady.kubectl;
  const program = await findTool('kubectl');
  const kubectl = async (...args) => {
    const { code, stdout, stderr } = await launch(program, ['-n', namespace, '--cache-dir=', ...args]).ended;
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  };
  const resource = plan(namespace, [
    step('data', [claim('data'), configMap('settings')]),
    step('web', [deployment('web')], { needs: ['data'] }),
  ]);
  await kubectl('apply', '-f', fileWith(resource));
  await kubectl('wait', '--for=condition=Ready', '--timeout=90s', 'plan/app');
  expect(await kubectl('get', 'plans')).toMatch(/PHASE +READY +REVISION.*\napp +Ready +3\/3 +1 /);
  expect((await current(resource)).status.components).toEqual([
    { name: 'data', ready: 2, total: 2 },
    { name: 'web', ready: 1, total: 1 },
  ]);
  await kubectl('label', 'plan/app', 'team=shop');

  await kubectl('delete', 'plan/app');
  expect([await names('Deployment', namespace), await names('ConfigMap', namespace)]).toEqual([[], []]);
  expect(await names('PersistentVolumeClaim', namespace)).toEqual(['data']);
  expect(await reasonsOf(resource)).toEqual(['Deploying', 'Deployed', 'Destroying', 'Destroyed']);
  // Neither the status nor the label started one.
  await ranExactly(resource, ['COMPLETED', 'COMPLETED']);
});

test.concurrent('a fix supersedes a stuck rollout, and an invalid edit does not', async () => {
  const namespace = steady.fix;
  await setPodRules(namespace, [{ match: '^web', image: ':stuck$', hold: true }]);
  const resource = await apply(web(namespace, { image: 'app:stuck' }));
  await reaches(resource, 'Progressing', saying('Step web: Deployment web'));
  await apply(web(namespace, { image: 'app:2' }, { neds: [] }));
  await reaches(resource, 'Failed', saying('spec.steps[0].neds: unknown field; did you mean "needs"'));
  await ranExactly(resource, ['RUNNING']);

  await apply(web(namespace, { image: 'app:2' }));
  await reaches(resource, 'Ready', { revision: 2, observedGeneration: 3 });
  expect((await client.history({ name: 'app', namespace })).map(({ outcome }) => outcome)).toEqual([
    'superseded',
    'succeeded',
  ]);
  await ranExactly(resource, ['FAILED', 'COMPLETED']);
});

test.concurrent('readiness follows the workloads between deploys', async () => {
  const namespace = steady.health;
  const resource = await apply(web(namespace));
  await reaches(resource, 'Ready');
  await setPodRules(namespace, [{ match: '^web', fail: 'crash' }]);
  const { conditions } = await reaches(resource, 'Degraded', { ready: '0/1', ...saying('/web') });
  expect(conditions[0]).toMatchObject({ type: 'Ready', status: 'False', observedGeneration: 1 });
  await setPodRules(namespace, []);
  await reaches(resource, 'Ready', { ready: '1/1' });
  await ranExactly(resource, ['COMPLETED']);
});

test.concurrent('drift is repaired, unless the resource is suspended', async () => {
  const namespace = eager.drift;
  const resource = await apply(plan(namespace, [step('settings', [configMap('settings')])]));
  const edit = () => kube.patch(ref('ConfigMap', namespace, 'settings'), 'merge', { data: { key: 'by hand' } });
  const value = async () => (await get('ConfigMap', namespace, 'settings')).data.key;
  const first = await reaches(resource, 'Ready');
  await edit();
  const second = await reaches(resource, 'Ready', { revision: 2 });
  expect(await value()).toBe('value');
  expect(second.conditions[0].lastTransitionTime).toBe(first.conditions[0].lastTransitionTime);
  await eventually(async () => expect(await reasonsOf(resource)).toContain('Repaired'));

  await annotate(resource, 'suspend', 'true');
  await reaches(resource, 'Suspended');
  await eventually(async () => expect((await runsOf(resource)).at(-1).status.name).not.toBe('RUNNING'));
  await edit();
  // Another resource of the same operator is the clock.
  const clock = await apply(plan(namespace, [step('clock', [configMap('clock')])], {}, 'clock'));
  await eventually(async () => expect((await runsOf(clock))[1].status.name).toBe('COMPLETED'));
  expect(await value()).toBe('by hand');
  await annotate(resource, 'suspend', null);
  await reaches(resource, 'Ready', { revision: 3 });
  expect(await value()).toBe('value');
  for (const each of [resource, clock]) await kube.delete(refOf(each));
});

test.concurrent('a failed deploy is tried again, later each time, and held after the third time', async () => {
  const namespace = eager.retry;
  await setPodRules(namespace, [{ match: '^web', fail: 'crash', logs: 'private log line' }]);
  const resource = await apply(web(namespace, {}, { grace: '0s' }));
  const status = await reaches(resource, 'Failed', saying('is crash looping'));
  expect(status.conditions[0].reason).toBe('StepFailed');
  await reaches(resource, 'Failed', saying('Held, since it has failed 3 times'));
  await ranExactly(resource, ['FAILED', 'FAILED', 'FAILED']);
  await setPodRules(namespace, []);
  await annotate(resource, 'resume', 'mended');
  await reaches(resource, 'Ready');
  const [first, second, third] = await runsOf(resource);
  expect(second.startTime - first.closeTime).toBeGreaterThanOrEqual(1000);
  expect(third.startTime - second.closeTime).toBeGreaterThanOrEqual(2000);
  expect(JSON.stringify([status, await eventsOf(resource)])).not.toContain('private log line');
  await kube.delete(refOf(resource));
});

test.concurrent('a namespace that is deleted goes, although its RoleBinding went first', async () => {
  const namespace = steady.doomed;
  const resource = await apply(plan(namespace, [step('settings', [configMap('settings')])]));
  await reaches(resource, 'Ready');
  for (const name of await names('RoleBinding', namespace)) await kube.delete(ref('RoleBinding', namespace, name));
  await eventually(() =>
    expect(
      kube.with({ user: `system:serviceaccount:${namespace}:falsework-deployer` }).list(ref('Secret', namespace)),
    ).rejects.toThrow(),
  );
  await kube.delete(refOf(resource));
  await reaches(resource, 'Deleting', saying('cannot get resource "leases"'));
  await kube.delete(ref('Namespace', undefined, namespace));
  await gone(resource);
  await gone({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
});

test.concurrent('of two kinds with one name, the second waits, and deletes nothing', async () => {
  const namespace = steady.kinds;
  const first = await apply(web(namespace));
  await reaches(first, 'Ready');
  const { spec, ...fleet } = example('operator-fleet/stackrox.yaml', namespace);
  const second = await apply({ ...fleet, metadata: { name: 'app', namespace }, spec: { ...spec, shared: [] } });
  await reaches(second, 'Failed', saying('belongs to the Plan of the same name'));
  await kube.delete(refOf(second));
  await gone(second);
  expect(await names('Deployment', namespace)).toEqual(['web']);
  await ranExactly(first, ['COMPLETED']);
});

test.concurrent('a release from the CLI is taken over, and given back, only on request', async () => {
  const namespace = steady.adopt;
  await client.deploy(web(namespace));
  const resource = await apply(web(namespace, { image: 'app:2' }));
  await reaches(resource, 'Failed', saying('falsework.dev/adopt=true'));
  await annotate(resource, 'adopt', 'true');
  await reaches(resource, 'Ready', { revision: 2 });

  await annotate(resource, 'keep-objects', 'yes');
  await kube.delete(refOf(resource));
  await reaches(resource, 'Deleting', saying('must be "true" or "false"'));
  await annotate(resource, 'keep-objects', 'true');
  await gone(resource);
  expect(await names('Deployment', namespace)).toEqual(['web']);
});

import { expect, test } from '@jest/globals';
import { PROVISIONER } from '../../../src/sandbox/index.js';
import {
  claim,
  client,
  clientOf,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  job,
  kube,
  launchWorker,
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
import { isGone } from './support.js';

const only = (namespace, object, more = {}) => plan(namespace, [step('app', [object], more)]);
const followed = (namespace, object, more = {}) =>
  plan(namespace, [step('app', [object], more), step('next', [configMap('next')], { needs: ['app'] })]);
const imagesIn = async (namespace) => (await list('Pod', namespace)).map(({ spec }) => spec.containers[0].image);

test.concurrent.each([
  ['the old pod still serves', {}],
  ['maxUnavailable allows no pod at all', { strategy: { rollingUpdate: { maxUnavailable: 1 } } }],
])('an update waits for its new pod, although %s', async (_, spec) => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', image: ':2$', hold: true }]);
  await client.deploy(only(namespace, deployment('web', { spec })));
  const run = await client.startDeploy(followed(namespace, deployment('web', { spec, image: 'app:2' })));
  await stepIn(run, 'app', 'running', /Deployment web: (0 of 1 ready|1 old pod)/);
  expect(await names('ConfigMap', namespace)).toEqual([]);
  await setPodRules(namespace, []);
  expect(await run.result()).toMatchObject({ revision: 2 });
});

test.concurrent('an OnDelete StatefulSet is waited for at first, and its update says what is left to do', async () => {
  const namespace = unique();
  const spec = { replicas: 2, updateStrategy: { type: 'OnDelete' } };
  await setPodRules(namespace, [{ match: 'db-1', hold: true }]);
  const run = await client.startDeploy(only(namespace, statefulSet('db', { spec })));
  await stepIn(run, 'app', 'running', /1 of 2 ready/);
  await setPodRules(namespace, []);
  expect((await run.result()).warnings).toBeUndefined();

  const update = () => client.deploy(only(namespace, statefulSet('db', { spec, image: 'app:2' })));
  const status = () => client.status({ name: 'app', namespace });
  const notRolledOut = [expect.stringMatching(/StatefulSet .*db: .*until they are restarted/)];
  expect(await update()).toMatchObject({ changed: true, notRolledOut });
  expect(await update()).toMatchObject({ changed: false, notRolledOut });
  expect(await status()).toMatchObject({ rolledOut: false, notRolledOut });
  expect(await imagesIn(namespace)).toEqual(['app:1', 'app:1']);

  for (const name of ['db-0', 'db-1']) await kube.delete(ref('Pod', namespace, name));
  await eventually(async () => expect(await status()).toMatchObject({ ready: true, rolledOut: true }));
});

test.concurrent('a partitioned StatefulSet is ready once the pods from its partition up are updated', async () => {
  const namespace = unique();
  const deploy = (image, partition) => {
    const spec = { replicas: 3, updateStrategy: { rollingUpdate: { partition } } };
    return client.deploy(only(namespace, statefulSet('db', { spec, image })));
  };
  await deploy('app:1', 0);
  await deploy('app:2', 2);
  expect(await imagesIn(namespace)).toEqual(['app:1', 'app:1', 'app:2']);
  expect(await deploy('app:2', 3)).toMatchObject({ revision: 3 });
});

test.concurrent('a paused Deployment fails its step at once, unless the step does not wait', async () => {
  const namespace = unique();
  await client.deploy(only(namespace, deployment('web')));
  const paused = deployment('web', { image: 'app:2', spec: { paused: true } });
  const { failure } = await failureOf(client.deploy(followed(namespace, paused)));
  expect(failure.cause).toMatch(/^paused with 0 of 1 updated/);
  await client.deploy(followed(namespace, paused, { wait: false }));
  expect(await names('ConfigMap', namespace)).toEqual(['next']);
});

test.concurrent('a suspended Job is reported, and what needs it does not start', async () => {
  const namespace = unique();
  const { failure } = await failureOf(client.deploy(followed(namespace, job('load', { spec: { suspend: true } }))));
  expect(failure.cause).toMatch(/^suspended/);
  expect(await names('ConfigMap', namespace)).toEqual([]);
});

test('a Job with a TTL of 0 that ends while no worker is up counts once, and is not run again', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^load', hold: true }]);
  const observer = await observe(namespace, ['Job']);
  const worker = await launchWorker();
  const input = followed(namespace, job('load', { spec: { ttlSecondsAfterFinished: 0 } }));
  const run = await clientOf({ taskQueue: worker.taskQueue }).startDeploy(input);
  await stepIn(run, 'app', 'running', /1 running/);
  await worker.kill();
  await setPodRules(namespace, []);
  await eventually(async () => expect((await get('Job', namespace, 'load')).status.completionTime).toBeDefined());

  await launchWorker({ taskQueue: worker.taskQueue });
  await run.result();
  await isGone(ref('Job', namespace, 'load'));
  expect(await client.deploy(input)).toMatchObject({ changed: false });
  expect((await observer.events()).filter(({ type }) => type === 'ADDED')).toHaveLength(1);
});

test.concurrent('a claim that waits for its first consumer lets that consumer start', async () => {
  const namespace = unique();
  const lazy = { provisioner: PROVISIONER, volumeBindingMode: 'WaitForFirstConsumer' };
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: namespace },
    ...lazy,
  };
  const pod = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
  await client.deploy(
    plan(namespace, [
      step('storage', [claim('data', { storageClassName: namespace }), storageClass]),
      step('db', [deployment('db', { pod })], { needs: ['storage'] }),
    ]),
  );
  expect((await get('PersistentVolumeClaim', namespace, 'data')).status.phase).toBe('Bound');
});

test.concurrent('a LoadBalancer without an address times out naming the field, and a rule overrides that', async () => {
  const namespace = unique();
  const balancer = service('web', { type: 'LoadBalancer', externalIPs: ['192.0.2.1'] });
  const { failure } = await failureOf(client.deploy(only(namespace, balancer, { timeout: '1s' })));
  expect(failure.cause).toMatch(/^timed out after 1s: .*status.loadBalancer.ingress is empty/);
  const readiness = [{ kind: 'Service', ready: 'size(self.spec.externalIPs) > 0' }];
  expect(await client.deploy(only(namespace, balancer, { readiness }))).toMatchObject({ revision: 2 });
});

test.concurrent('the other built-in kinds become ready under their real controllers', async () => {
  const namespace = unique();
  const like = (kind, name) => ({ ...deployment(name), kind });
  const named = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: 'web' }, spec });
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web' };
  await client.deploy(
    plan(namespace, [
      step('app', [
        like('DaemonSet', 'agent'),
        like('ReplicaSet', 'web'),
        named('v1', 'Pod', job('task').spec.template.spec),
        named('policy/v1', 'PodDisruptionBudget', { minAvailable: 1, selector: { matchLabels: { app: 'web' } } }),
        named('autoscaling/v2', 'HorizontalPodAutoscaler', { scaleTargetRef, maxReplicas: 2 }),
      ]),
    ]),
  );
  expect((await get('DaemonSet', namespace, 'agent')).status.numberAvailable).toBeGreaterThanOrEqual(3);
  expect((await get('Pod', namespace, 'web')).status.phase).toBe('Succeeded');
  expect((await get('HorizontalPodAutoscaler', namespace, 'web')).status.conditions[0].type).toBe('AbleToScale');
});

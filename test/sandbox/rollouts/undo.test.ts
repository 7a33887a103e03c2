import { expect, test } from '@jest/globals';
import {
  claim,
  cli,
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  job,
  kube,
  launchWorker,
  names,
  ref,
  secret,
  setPodRules,
  step,
} from '../../support/index.js';
import { rolloutOf, version, versioned, waveIn } from './support.js';

const { rollouts } = client;

test.concurrent('a first install is removed, but for its data, what it protects and what it adopted', async () => {
  const source = versioned([
    step('data', [claim('data'), configMap('theirs', { by: 'us' })], { wait: false }),
    step('db', [configMap('db')], { protect: true }),
    step('wipe', [job('wipe')], { onDestroy: true }),
  ]);
  const { name, resource, namespace, release } = rolloutOf([{ targets: ['a'] }], { source });
  await setPodRules(namespace('a'), []);
  await kube.create(configMap('theirs', { by: 'them' }, { namespace: namespace('a') }));
  await rollouts.deploy(resource, { adopt: true });

  expect(await cli(['rollback', `rollout/${name}`])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/a +removed +it was a first install; kept/),
  });
  expect(await names('ConfigMap', namespace('a'))).toEqual(['db', 'theirs']);
  expect((await get('ConfigMap', namespace('a'), 'theirs')).data).toEqual({ by: 'them' });
  expect([await names('PersistentVolumeClaim', namespace('a')), await names('Job', namespace('a'))]).toEqual([
    ['data'],
    [],
  ]);
  expect(await client.history(release('a'))).toMatchObject([{ outcome: 'undone' }]);
});

test.concurrent('a finished Rollout is undone past its own repeat, and no default rollback returns to it', async () => {
  const guarded = versioned([step('db', [configMap('db')], { protect: true })]);
  const { name, resource, release, namespace, versions } = rolloutOf([{ targets: ['a'] }], { source: guarded });
  for (const tag of ['0', '1']) await client.deploy(versioned(), version(tag, release('a')));
  await rollouts.deploy(resource, version('bad'));
  await rollouts.deploy(resource, version('bad'));
  await eventually(async () => expect(await rollouts.history(name)).toHaveLength(2));

  expect(await (await rollouts.startRollback(name)).result()).toMatchObject({
    phase: 'undone',
    targets: [{ undo: { state: 'rolled-back', to: 2 } }],
  });
  expect((await client.history(release('a'))).map(({ outcome }) => outcome)).toEqual([
    'succeeded',
    'succeeded',
    'undone',
    'succeeded',
  ]);
  await client.rollback(release('a'));
  expect(await versions()).toEqual(['0']);
  await client.deploy(versioned(), version('2', release('a')));
  expect(await names('ConfigMap', namespace('a'))).toEqual(['db', 'web']);
});

test.concurrent('a pod that restarts during a bake fails its target, although it is ready at every look', async () => {
  const source = versioned([step('app', [deployment('app', { image: 'app:${params.version}' })])]);
  const { resource, release, namespace, versions } = rolloutOf([{ targets: ['a'], bake: '1m' }], { source });
  await client.deploy(source, release('a'));
  const run = await rollouts.start(resource, version('2'));
  await eventually(async () => expect((await run.progress()).waves[0].bakedMs).toBeGreaterThan(0));
  const pods = await kube.list(ref('Pod', namespace('a')));
  const pod = pods.find(({ spec }) => spec.containers[0].image === 'app:2');
  const containerStatuses = pod.status.containerStatuses.map((status) => ({ ...status, restartCount: 1 }));
  await kube.patch(
    ref('Pod', namespace('a'), pod.metadata.name),
    'merge',
    { status: { containerStatuses } },
    { subresource: 'status' },
  );
  expect((await failureOf(run.result())).message).toContain(`of pod ${pod.metadata.name} restarted during the bake`);
  expect(await versions()).toEqual(['1']);
});

test.concurrent('a Secret that is rotated while a wave waits is no drift', async () => {
  const { resource, namespace } = rolloutOf([{ targets: ['a'] }, { targets: ['b'], approval: true }]);
  await setPodRules(namespace('a'), []);
  await kube.create({
    ...secret('vault', { key: 'first-password' }),
    metadata: { name: 'vault', namespace: namespace('a') },
  });
  const copy = secret('copy', { key: { secretKeyRef: { namespace: namespace('a'), name: 'vault', key: 'key' } } });
  resource.spec.source = versioned([step('copy', [copy])]);
  const run = await rollouts.start(resource);
  await waveIn(run, 1, 'approval');
  await kube.patch(ref('Secret', namespace('a'), 'vault'), 'merge', { stringData: { key: 'second-password' } });
  await run.approve();
  expect((await run.result()).phase).toBe('succeeded');
});

test.concurrent('an undo goes on without a worker that is lost, and undoes its target when that returns', async () => {
  const worker = await launchWorker();
  const waves = [{ targets: ['a'] }, { targets: ['lost'] }, { targets: ['c'], approval: true }];
  const { resource, release, versions } = rolloutOf(waves, { targets: { lost: { taskQueue: worker.taskQueue } } });
  await Promise.all(['a', 'lost'].map((target) => client.deploy(versioned(), release(target))));
  const run = await rollouts.start(resource, version('2'));
  await waveIn(run, 2, 'approval');
  await worker.kill();
  await run.cancel({ rollback: true });
  await eventually(async () => expect(await versions()).toEqual(['1', '2', undefined]));
  await launchWorker({ taskQueue: worker.taskQueue });
  await failureOf(run.result());
  expect(await versions()).toEqual(['1', '1', undefined]);
});

test.concurrent.each([
  ['--adopt', (namespace) => kube.create({ ...configMap('more'), metadata: { name: 'more', namespace } }), []],
  ['--unfix size', () => undefined, ['size']],
])('an undo that asks for %s takes it', async (flag, obstruct, unfix) => {
  const { name, resource, namespace, release, versions } = rolloutOf([{ targets: ['a'] }]);
  const deploy = (tag, steps) => {
    const { spec, ...source } = versioned(steps);
    const fixed =
      unfix.length > 0 ? [{ name: 'size', value: tag, reason: 'the disks are formatted for it' }] : undefined;
    const whole = { ...resource, spec: { ...resource.spec, source: { ...source, spec: { ...spec, fixed } } } };
    return rollouts.deploy(whole, version(tag, tag === '2' && { unfix }));
  };
  await deploy('1', [step('more', [configMap('more')])]);
  await deploy('2', []);
  await obstruct(namespace('a'));

  expect(await cli(['rollback', `rollout/${name}`])).toMatchObject({ code: 1, stderr: expect.stringContaining(flag) });
  expect(await cli(['rollback', `rollout/${name}`, ...flag.split(' ')])).toMatchObject({ code: 0 });
  expect(await versions()).toEqual(['1']);
  expect((await client.history(release('a'))).map(({ outcome }) => outcome)).toEqual([
    'succeeded',
    'undone',
    'succeeded',
  ]);
});

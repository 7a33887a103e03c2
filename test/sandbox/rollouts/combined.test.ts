import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { beforeAll, expect, test } from '@jest/globals';
import { Lock } from '../../../src/release/lock.js';
import { Queue } from '../../../src/release/queue.js';
import {
  cli,
  client,
  clientOf,
  configMap,
  deployment,
  kube,
  setPodRules,
  eventually,
  failureOf,
  folderWith,
  get,
  launch,
  launchWorker,
  plan,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { rolloutOf, version, versioned, waveIn } from './support.js';

beforeAll(useOwnPrograms);

const failingAt = (value) =>
  versioned([
    step('gate', [configMap('gate', { version: '${params.version}' })], {
      needs: ['web'],
      readiness: [{ failed: `self.data.version == "${value}"` }],
    }),
  ]);

test.concurrent("a user's workflow runs Rollouts as children, and reads how one was undone", async () => {
  const { resource, versions } = rolloutOf([{ targets: ['a'] }], { source: failingAt('bad') });
  const { input } = await client.rollouts.prepare(resource, version('good'));
  const taskQueue = unique();
  launch(process.execPath, ['test/sandbox/engine/fixtures/tenants-worker.js', taskQueue]);
  const args = [input, resource, version('bad')];
  expect(await temporal.workflow.execute('ship', { workflowId: unique(), taskQueue, args })).toEqual([
    'succeeded',
    ['rolled-back'],
  ]);
  expect(await versions()).toEqual(['good']);
});

test.concurrent('every target gets the chart as it was at the start, with its own password', async () => {
  const waves = [{ targets: ['a'] }, { targets: ['b'], approval: true }];
  const { resource, namespace, versions } = rolloutOf(waves, { source: 'plan.json' });
  const folder = folderWith({
    'rollout.json': resource,
    'plan.json': plan(undefined, [{ name: 'web', chart: { name: 'chart' } }]),
    ...chartOf({
      'templates/web.yaml': configMap('web', { version: 'first' }),
      'templates/key.yaml':
        '{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: {{ randAlpha 20 }} }}',
    }),
  });
  const run = await client.rollouts.start({ files: [join(folder, 'rollout.json')] });
  await waveIn(run, 1, 'approval');
  const again = () => client.rollouts.start({ files: [join(folder, 'rollout.json')] });
  expect((await again()).info.isAttached).toBe(true);
  writeFileSync(join(folder, 'chart/templates/web.yaml'), JSON.stringify(configMap('web', { version: 'second' })));
  expect((await failureOf(again())).name).toBe('Busy');
  await run.approve();
  await run.result();
  expect(await versions()).toEqual(['first', 'first']);
  const [a, b] = await Promise.all(['a', 'b'].map((target) => get('Secret', namespace(target), 'key')));
  expect(a.data.key).not.toBe(b.data.key);
});

test.concurrent('a webhook is told once that a wave waits, and how the Rollout ended', async () => {
  const received = [];
  const server = createServer(async (request, response) =>
    response.end(void received.push((await json(request)).text)),
  );
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { taskQueue } = await launchWorker({ args: ['--notify', `http://127.0.0.1:${server.address().port}`] });
  const { name, resource } = rolloutOf([{ targets: ['a'] }, { targets: ['b'], approval: true }]);
  const run = await clientOf({ taskQueue }).rollouts.start(resource);
  await waveIn(run, 1, 'approval');
  await run.pause();
  await run.resume();
  await run.cancel();
  await failureOf(run.result());
  await eventually(() =>
    expect(received.toSorted()).toEqual([
      expect.stringMatching(/was cancelled[^]*ready: a\nnot installed, pending: b/),
      expect.stringContaining(`falsework approve rollout/${name} wave-2`),
    ]),
  );
});

test.concurrent.each([
  [
    'a misspelt parameter',
    { targets: { a: { params: { verison: '2' } } } },
    /rollout.yaml:\d+:\d+: spec.targets\[0\].params.verison: .*not declared/,
  ],
  [
    'a parameter of another type',
    { targets: { a: version(2) } },
    /rollout.yaml:\d+:\d+: spec.targets\[0\].params.version: must be of type string/,
  ],
  ['a missing source', { source: 'pln.yaml' }, /rollout.yaml:\d+:\d+: spec.source: .*pln.yaml does not exist/],
])("%s is refused at its place in the Rollout's file", async (_, spec, message) => {
  const { resource } = rolloutOf([{ targets: ['a'] }], { source: 'plan.yaml', ...spec });
  const folder = folderWith({ 'rollout.yaml': resource, 'plan.yaml': versioned() });
  expect(await cli(['deploy', join(folder, 'rollout.yaml')])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test.concurrent('the flags for plain manifests hold for every target', async () => {
  const { resource, release } = rolloutOf([{ targets: ['a'] }], { source: 'maps.yaml' });
  const folder = folderWith({ 'rollout.yaml': resource, 'maps.yaml': configMap('web') });
  expect(await cli(['deploy', join(folder, 'rollout.yaml'), '--protect'])).toMatchObject({ code: 0 });
  const { message } = await failureOf(
    client.deploy(plan(undefined, [step('other', [configMap('other')])]), release('a')),
  );
  expect(message).toMatch(/ConfigMap .*web.*protected/);
});

test.concurrent('a command that takes no Rollout says which do', async () => {
  const folder = folderWith({ 'rollout.yaml': rolloutOf([{ targets: ['a'] }]).resource });
  expect(await cli(['graph', join(folder, 'rollout.yaml')])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/rollout.yaml:\d+:\d+: kind: a Rollout is only for deploy, diff, render and input/),
  });
});

test.concurrent("status says how to approve a step that a target's deploy waits for", async () => {
  const source = versioned([step('gate', [configMap('gate')], { approval: true })]);
  const { name, resource, namespace } = rolloutOf([{ targets: ['a'] }], { source });
  const run = await client.rollouts.start(resource);
  const command = ['approve', name, 'gate', '-n', namespace('a')];
  await eventually(async () =>
    expect((await cli(['status', `rollout/${name}`])).stdout).toContain(`falsework ${command.join(' ')}`),
  );
  await cli(command);
  expect((await run.result()).phase).toBe('succeeded');
});

test.concurrent(
  'an undo names a target that had the change already, and returns to a revision that was overwritten',
  async () => {
    const waves = [{ targets: ['a'] }, { targets: ['b'], approval: true }];
    const { resource, release, versions } = rolloutOf(waves, {
      source: failingAt('bad'),
      targets: { b: version('bad') },
    });
    await client.deploy(failingAt('bad'), version('2', release('a')));
    const run = await client.rollouts.start(resource, version('2'));
    await waveIn(run, 1, 'approval');
    await client.deploy(failingAt('bad'), version('hotfix', release('b')));
    await run.approve('wave-2', { overwrite: true });
    const { targets } = (await failureOf(run.result())).progress;
    expect(targets.map(({ undo }) => undo)).toEqual([
      { state: 'not-needed', reason: 'it had this change already, as revision 1' },
      { state: 'rolled-back', to: 1, revision: 3 },
    ]);

    expect(await versions()).toEqual(['2', 'hotfix']);
  },
);

test.concurrent('a Rollout does not start again ahead of a slow hotfix that has superseded its deploy', async () => {
  const source = versioned([step('app', [deployment('app', { image: 'app:${params.version}' })], { needs: ['web'] })]);
  const { resource, namespace, release, versions } = rolloutOf([{ targets: ['a'] }], { source });
  await setPodRules(namespace('a'), [{ match: '', image: ':bad$', hold: true }]);
  const rollout = await client.rollouts.start(resource, version('bad'));
  await eventually(async () => expect(await versions()).toEqual(['bad']));

  // The hotfix has asked for the lock, and its worker is then gone for a while.
  const taskQueue = unique();
  const options = { ...release('a'), ...version('fix'), ifBusy: 'supersede', skipWorkerCheck: true };
  const hotfix = await clientOf({ taskQueue }).startDeploy(source, options);
  const lock = new Lock(kube, release('a'));
  const asker = { temporalNamespace: 'default', ...hotfix.info, startedAt: Date.now() };
  await new Queue(kube, release('a')).join({ ...asker, supersedes: true });
  await lock.ask(await lock.read(), asker);
  await eventually(async () => expect((await client.history(release('a')))[0].outcome).toBe('superseded'));
  await launchWorker({ taskQueue });

  await hotfix.result();
  expect((await failureOf(rollout.result())).progress.targets[0].undo.state).toBe('deployed-since');
  expect(await versions()).toEqual(['fix']);
});

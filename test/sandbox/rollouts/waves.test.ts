import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { freePort } from '../../../src/sandbox/ports.js';
import { contentOf } from '../../durability/writes.js';
import {
  cli,
  client,
  clientOf,
  configMap,
  env,
  eventually,
  failureOf,
  fileWith,
  folderWith,
  get,
  kube,
  launchCli,
  launchWorker,
  ref,
  secret,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { rolloutOf, version, versioned, waveIn } from './support.js';

const { rollouts } = client;
const undoStates = ({ progress }) => progress.targets.map(({ undo }) => undo?.state);

test.concurrent('the CLI diffs, deploys, pauses, skips and approves, and no secret is in the history', async () => {
  const waves = [
    { targets: ['a'], bake: '1s' },
    { targets: ['b', 'c', 'd'], approval: true },
  ];
  const { name, resource, namespace, versions } = rolloutOf(waves, {
    source: 'plan.yaml',
    targets: { a: version('own') },
  });
  const source = versioned([step('key', [secret('key', { key: '${params.key}' })])], { key: { secret: true } });
  const folder = folderWith({ 'rollout.yaml': resource, 'plan.yaml': source });
  const args = [join(folder, 'rollout.yaml'), '--set', 'version=2', '--set', 'key=open-sesame'];
  const steer = (command, ...more) => cli([command, `rollout/${name}`, ...more]);

  const diff = await cli(['diff', ...args]);
  expect(diff.stdout.match(/^== .*/gm)).toEqual(['== 1 target: a', '== 3 targets: b, c, d']);
  expect(await get('Namespace', undefined, namespace('a'))).toBeUndefined();

  const deploy = launchCli(['deploy', ...args]);
  await deploy.says(`falsework approve rollout/${name} wave-2`);
  const run = await rollouts.get(name);
  const [misspelt, another, status] = await Promise.all([
    steer('approve', 'wave-3'),
    cli(['deploy', ...args, '--set', 'version=3']),
    steer('status'),
    steer('pause'),
    steer('skip', 'd'),
  ]);
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringContaining('these ask: wave-2') });
  expect(another).toMatchObject({ code: 1, stderr: expect.stringContaining(`Another Rollout ${name} is running`) });
  expect(status.stdout).toMatch(/a +ready +revision 1\n/);
  await run.approve('wave-2', { by: 'lee' });
  expect(await run.progress()).toMatchObject({ phase: 'paused', waves: [{ state: 'done' }, { state: 'pending' }] });

  await steer('resume');
  expect(await deploy.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/wave-2 +done +approved by lee/) });
  expect(await versions()).toEqual(['own', '2', '2', undefined]);
  expect(JSON.parse((await steer('history', '-o', 'json')).stdout)).toMatchObject([
    { outcome: 'succeeded', by: 'admin' },
  ]);
  const { events } = await temporal.workflow.getHandle(run.info.workflowId).fetchHistory();
  const text = JSON.stringify(events.map((event) => ({ ...event })).map((event) => payloadsIn(event)));
  expect(text).toContain('StoredInput');
  expect(text).not.toContain('open-sesame');
});

function payloadsIn(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return typeof value === 'object' && value ? Object.values(value).map(payloadsIn) : [];
}

test.concurrent('a canary that was edited by hand keeps the next wave shut until it is put right', async () => {
  const waves = [{ targets: ['a'] }, { targets: ['b'], approval: true }];
  const { resource, namespace, versions } = rolloutOf(waves, {
    source: versioned([step('mode', [configMap('mode', { mode: 'new' })])]),
  });
  const setMode = (mode) => kube.patch(ref('ConfigMap', namespace('a'), 'mode'), 'merge', { data: { mode } });
  const run = await rollouts.start(resource, version('2'));
  await waveIn(run, 0, 'done');
  await setMode('old');
  await run.approve('wave-2');
  await eventually(async () => expect((await run.progress()).targets[0].reason).toMatch(/mode was changed/));
  expect(await versions()).toEqual(['2', undefined]);
  await setMode('new');
  await run.result();
  expect(await versions()).toEqual(['2', '2']);
});

test.concurrent('a regression in the first wave, while the second bakes, undoes both in reverse order', async () => {
  const sick = new Set();
  const server = createServer((request, response) => response.writeHead(sick.has(request.url) ? 503 : 200).end());
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const site = `http://127.0.0.1:${server.address().port}`;
  const own = clientOf({ taskQueue: (await launchWorker({ args: ['--allow-url', site] })).taskQueue });
  const check = { name: 'home', http: { url: `${site}/\${params.site}` }, every: '200ms' };
  const source = versioned([step('verify', [], { needs: ['web'], checks: [check] })], { site: { default: 'any' } });
  const waves = [{ targets: ['a'] }, { targets: ['b', 'new'], bake: '1h' }, { targets: ['c'] }];
  const { resource, release, versions } = rolloutOf(waves, { source, targets: { a: { params: { site: 'a' } } } });
  await Promise.all(['a', 'b', 'c'].map((target) => own.deploy(source, release(target))));

  const run = await own.rollouts.start(resource, version('2', { keepRevisions: 1 }));
  await waveIn(run, 1, 'baking');
  sick.add('/a');
  const failure = await failureOf(run.result());
  expect(failure.message).toContain('target a of wave wave-1: check home: failed');
  expect(undoStates(failure)).toEqual(['rolled-back', 'rolled-back', 'first-install', undefined]);
  expect(await versions()).toEqual(['1', '1', undefined, '1']);
  expect(failure.progress.targets[0].checks[0].measurements.at(-1)).toMatchObject({ passed: false, value: 503 });
  const [a, b] = await Promise.all(['a', 'b'].map(async (target) => (await own.history(release(target))).at(-1)));
  expect(a.startedAt >= b.endedAt).toBe(true);
  expect(contentOf(await get('Secret', release('a').namespace, `falsework.${release('a').name}`)).pins).toBeUndefined();
});

test.concurrent(
  'a cancel with rollback leaves alone what someone has deployed since, and a plain one all',
  async () => {
    const { resource, release, versions } = rolloutOf([
      { targets: ['a', 'b'], maxFailures: 1 },
      { targets: ['c'], approval: true },
    ]);
    await Promise.all(['a', 'b'].map((target) => client.deploy(versioned(), release(target))));
    const first = await rollouts.start(resource, version('2'));
    await waveIn(first, 1, 'approval');
    expect((await rollouts.start(resource, version('2'))).info.isAttached).toBe(true);
    await client.deploy(versioned(), version('hotfix', release('b')));
    await first.cancel({ rollback: true });
    expect(undoStates(await failureOf(first.result()))).toEqual(['rolled-back', 'deployed-since', undefined]);
    expect(await versions()).toEqual(['1', 'hotfix', undefined]);

    const second = await rollouts.start(resource, version('3'));
    await waveIn(second, 1, 'approval');
    await second.cancel();
    expect((await failureOf(second.result())).progress.phase).toBe('cancelled');
    expect(await versions()).toEqual(['3', '3', undefined]);
  },
);

test.concurrent('a deploy by someone else holds a waiting target, whose stored input outlives it', async () => {
  const source = versioned([], { key: { secret: true, default: 'to have it stored' } });
  const { name, resource, release, namespace, versions } = rolloutOf([{ targets: ['a'], approval: true }], { source });
  const run = await rollouts.start(resource, version('2'));
  await waveIn(run, 0, 'approval');
  const metadata = { annotations: { 'falsework.dev/uploaded-at': '2020-01-01T00:00:00Z' } };
  for (const {
    metadata: { name },
  } of await kube.list({ ...ref('Secret', namespace('a')), labelSelector: 'falsework.dev/data' }))
    await kube.patch(ref('Secret', namespace('a'), name), 'merge', { metadata });
  await client.deploy(versioned(), release('a'));
  await run.approve();
  await eventually(async () =>
    expect((await cli(['status', `rollout/${name}`])).stdout).toMatch(
      /a +held +revision 1 has been deployed by admin since this Rollout began; run: .* --overwrite/,
    ),
  );
  expect(await versions()).toEqual(['1']);
  await cli(['approve', `rollout/${name}`, 'wave-1', '--overwrite']);
  await run.result();
  expect(await versions()).toEqual(['2']);
});

test.concurrent('a fault in the last target is found before the first is written', async () => {
  const source = versioned(
    [step('more', [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: '${params.map}' } }])],
    { map: { default: 'fine' } },
  );
  const { resource, namespace } = rolloutOf([{ targets: ['a'] }, { targets: ['b'] }], {
    source,
    targets: { b: { params: { map: 'Not_Fine' } } },
  });
  const byHand = temporal.workflow.execute('rollout', {
    workflowId: unique(),
    taskQueue: 'falsework',
    args: [resource],
  });
  expect((await failureOf(byHand)).cause).toMatchObject({
    type: 'InvalidInput',
    message: expect.stringContaining('(for b)'),
  });
  expect((await failureOf(rollouts.deploy(resource))).message).toContain('(for b)');
  expect(await get('Namespace', undefined, namespace('a'))).toBeUndefined();
});

test.concurrent(
  'started by hand, it takes signals, runs alone, and counts a queue without a worker as a failure',
  async () => {
    const waves = [
      { targets: ['a', 'lost'], maxFailures: 1 },
      { targets: ['b'], approval: true },
    ];
    const { name, resource, versions } = rolloutOf(waves, {
      targets: { lost: { taskQueue: 'nobody', options: { timeout: '1s' } } },
    });
    const start = () =>
      temporal.workflow.start('rollout', {
        workflowId: unique(),
        taskQueue: 'falsework',
        args: [{ resource, options: version('2') }],
      });
    const handle = await start();
    await waveIn(await eventually(() => rollouts.get(name)), 1, 'approval');
    expect((await failureOf((await start()).result())).cause.type).toBe('RolloutBusy');
    await handle.signal('approve', 'wave-2');
    const { targets, warnings } = await handle.result();
    expect(targets[1]).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('no worker answers on task queue "nobody"'),
    });
    expect(warnings).toMatchObject([
      { message: expect.stringContaining('target lost will be validated when its wave begins') },
    ]);
    expect(await versions()).toEqual(['2', undefined, '2']);
  },
);

test.concurrent('a worker that is lost after validation fails its target, which is not deployed later', async () => {
  const worker = await launchWorker();
  const lost = { taskQueue: worker.taskQueue, options: { timeout: '1s' } };
  const { resource, release, versions } = rolloutOf([{ targets: ['lost'], approval: true }], { targets: { lost } });
  const run = await rollouts.start(resource);
  await waveIn(run, 0, 'approval');
  await worker.kill();
  await run.approve();
  const { progress } = await failureOf(run.result());
  expect(progress.targets).toMatchObject([
    { state: 'failed', undo: { state: 'failed', reason: expect.stringContaining('no worker') } },
  ]);
  await launchWorker({ taskQueue: worker.taskQueue });
  await eventually(async () =>
    expect(await clientOf({ taskQueue: worker.taskQueue }).running(release('lost'))).toEqual([]),
  );
  expect(await versions()).toEqual([undefined]);
});

test.concurrent('it continues as new when its history is large, and still undoes what its first run did', async () => {
  const source = versioned([step('large', [configMap('large')], { description: 'x'.repeat(800_000) })]);
  const { name, resource, release, versions } = rolloutOf(
    [
      { targets: ['a', 'b', 'c'], maxParallel: 1 },
      { targets: ['d'], approval: true },
    ],
    { source },
  );
  await client.deploy(versioned(), release('a'));
  const args = [{ resource, options: version('2') }];
  const handle = await temporal.workflow.start('rollout', {
    workflowId: `rollout.${name}`,
    taskQueue: 'falsework',
    args,
  });
  const run = await rollouts.get(name);
  await waveIn(run, 1, 'approval');
  expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId);
  await run.cancel({ rollback: true });
  expect(undoStates(await failureOf(run.result()))).toEqual([
    'rolled-back',
    'first-install',
    'first-install',
    undefined,
  ]);
  expect(await versions()).toEqual(['1', undefined, undefined, undefined]);
});

test.concurrent(
  "a cluster that the client cannot reach is named, and never deployed to by another's worker",
  async () => {
    const config = JSON.parse(readFileSync(env.KUBECONFIG, 'utf8'));
    config.clusters.push({ name: 'off', cluster: { server: `https://127.0.0.1:${await freePort()}` } });
    config.contexts.push({ name: 'off', context: { ...config.contexts[0].context, cluster: 'off' } });
    const { resource, versions } = rolloutOf([{ targets: ['a', 'off'], maxFailures: 1 }], {
      targets: { off: { context: 'off' } },
    });
    const { targets } = await clientOf({ kubeconfig: fileWith(config, 'kubeconfig') }).rollouts.deploy(resource);
    expect(targets[1]).toMatchObject({ state: 'failed', reason: expect.stringContaining('cannot reach the cluster') });
    expect(await versions()).toEqual(['1', undefined]);
  },
);

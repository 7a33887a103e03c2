import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  delayed,
  deployment,
  eventually,
  failureOf,
  get,
  kube,
  launchWorker,
  list,
  plan,
  ref,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, workflowOf } from './support.js';

const version = (namespace, value) =>
  plan(namespace, [step('conf', [configMap('conf', { value }), deployment('web')])]);
const queued = (through, namespace, value) => through.startDeploy(version(namespace, value), { ifBusy: 'wait' });
const deployedIn = async (namespace) => (await get('ConfigMap', namespace, 'conf'))?.data.value;

const waitsFor = (run, { info }) =>
  eventually(async () => expect((await run.progress()).reason).toBe(`waiting for workflow ${info.workflowId} to end`));

/** A release whose first deploy holds the lock until `free()`. */
async function busyRelease() {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', hold: true }]);
  const holder = await client.startDeploy(version(namespace, 'first'));
  await stepIn(holder, 'conf', 'running');
  return { namespace, holder, free: () => setPodRules(namespace, []).then(() => holder.result()) };
}

/** A free release, whose queue has a deploy of `second` that has no worker until `revive()`. */
async function stalledQueue() {
  const [{ namespace, holder, free }, worker] = await Promise.all([busyRelease(), launchWorker()]);
  const second = await queued(clientOn(worker.taskQueue), namespace, 'second');
  await waitsFor(second, holder);
  await worker.kill();
  await free();
  return { namespace, second, revive: () => launchWorker({ taskQueue: worker.taskQueue }) };
}

test.concurrent.each([
  ['a newer input', 'third'],
  ['the input that is deployed', 'first'],
])('a run keeps its place while its worker is down, ahead of one that comes later with %s', async (_name, last) => {
  const { namespace, second, revive } = await stalledQueue();
  const third = await queued(client, namespace, last);
  await waitsFor(third, second);
  await revive();
  await Promise.all([second.result(), third.result()]);
  expect(await deployedIn(namespace)).toBe(last);
  await expectTidy(namespace, 'succeeded', 'succeeded', 'succeeded');
});

test.concurrent.each([
  ['cancelled', (run) => run.cancel()],
  ['terminated', (run) => workflowOf(run).terminate()],
])('a run that is %s in the queue leaves nothing behind', async (how, stop) => {
  const { namespace, holder, free } = await busyRelease();
  const second = await queued(client, namespace, 'second');
  await waitsFor(second, holder);
  expect(await list('Lease', namespace)).toHaveLength(2);
  await stop(second);
  expect(await failureOf(second.result())).toMatchObject({ how });
  await eventually(async () => expect(await list('Lease', namespace)).toHaveLength(1));
  await free();
  await expectTidy(namespace, 'succeeded');
});

test.concurrent('a run that has ended, and that nobody cleans up after, holds up no other', async () => {
  const { namespace, second } = await stalledQueue();
  await workflowOf(second).terminate();
  await (await queued(client, namespace, 'third')).result();
  expect(await deployedIn(namespace)).toBe('third');
  await expectTidy(namespace, 'succeeded', 'succeeded');
});

test.concurrent.each([
  ['a deploy that changes nothing', (namespace) => client.deploy(version(namespace, 'first')), 'first'],
  ['a destroy', (namespace) => client.destroy({ name: 'app', namespace }), undefined],
])('a queued run does not undo %s, which started later and went first', async (_name, overtake, left) => {
  const { namespace, second, revive } = await stalledQueue();
  await overtake(namespace);
  await revive();
  expect(await failureOf(second.result())).toMatchObject({ name: 'Superseded' });
  expect([await deployedIn(namespace), await list('Lease', namespace)]).toEqual([left, []]);
});

const deploying = (value, options?) => (through, namespace) => through.startDeploy(version(namespace, value), options);
const destroying = (options?) => (through, namespace) => through.startDestroy({ name: 'app', namespace }, options);

test.concurrent.each([
  ['a deploy', 'a repeat', 'Superseded', 'first', deploying('second'), deploying('first')],
  ['a deploy', 'a destroy', 'Superseded', undefined, deploying('second'), destroying()],
  [
    'a deploy',
    'the end of its namespace',
    'Superseded',
    undefined,
    deploying('second'),
    destroying({ deleteNamespace: true }),
  ],
  ['a destroy', 'a repeat', 'Superseded', 'first', destroying(), deploying('first')],
  ['a deploy', 'a dry run', 'done', 'second', deploying('second'), deploying('first', { dryRun: true })],
  ['a deploy', 'a refusal', 'done', 'second', deploying('second'), deploying('first', { cluster: 'another' })],
])(
  '%s that no worker has seen until after %s is %s, and leaves %s',
  async (_older, _later, end, left, older, later) => {
    const namespace = unique();
    await client.deploy(version(namespace, 'first'));
    const { run, wake } = await delayed((through) => older(through, namespace));
    const endOf = (each) =>
      each.result().then(
        () => 'done',
        ({ name }) => name,
      );
    await endOf(await later(client, namespace));
    await wake();
    expect([await endOf(run), await deployedIn(namespace), await list('Lease', namespace)]).toEqual([end, left, []]);
  },
);

test.concurrent(
  'of the runs that were started while there was no worker, the last decides, even if it is a repeat',
  async () => {
    const [worker, namespaces] = [await launchWorker(), Array.from({ length: 5 }, () => unique())];
    await Promise.all(namespaces.map((namespace) => client.deploy(version(namespace, 'first'))));
    await worker.kill();
    const [through, runs] = [clientOn(worker.taskQueue), []];
    for (const namespace of namespaces)
      for (const value of ['second', 'first']) runs.push(await queued(through, namespace, value));
    await launchWorker({ taskQueue: worker.taskQueue });
    await Promise.allSettled(runs.map((run) => run.result()));
    expect(await Promise.all(namespaces.map(deployedIn))).toEqual(namespaces.map(() => 'first'));
  },
);

test.concurrent.each(['wait', 'supersede'])(
  'a request that is made again after another, with ifBusy %s, is the newest, and only its own repeat attaches',
  async (ifBusy) => {
    const [worker, namespace] = [await launchWorker(), unique()];
    await worker.kill();
    const [through, runs] = [clientOn(worker.taskQueue), []];
    for (const value of ['second', 'first', 'second', 'second']) {
      runs.push(await through.startDeploy(version(namespace, value), { ifBusy }));
      const started = runs.filter(({ info }) => !info.isAttached);
      await eventually(async () =>
        expect(await through.running({ name: 'app', namespace })).toHaveLength(started.length),
      );
    }
    expect(runs.map(({ info }) => info.isAttached)).toEqual([false, false, false, true]);
    await launchWorker({ taskQueue: worker.taskQueue });
    await Promise.allSettled(runs.map((run) => run.result()));
    await runs[3].result();
    expect(await deployedIn(namespace)).toBe('second');
  },
);

test.concurrent('a destroy leaves its stored input to a run that has queued to deploy that again', async () => {
  const namespace = unique();
  const input = plan(namespace, [step('conf', [configMap('conf', { value: '${params.key}' })])], {
    parameters: { key: { secret: true } },
  });
  const options = { params: { key: 'not-for-history' }, ifBusy: 'wait' };
  await client.deploy(input, options);
  const hold = (finalizers) => kube.patch(ref('ConfigMap', namespace, 'conf'), 'merge', { metadata: { finalizers } });
  await hold(['example.com/hold']);
  const holder = await client.startDestroy({ name: 'app', namespace });
  await eventually(async () =>
    expect((await get('ConfigMap', namespace, 'conf')).metadata.deletionTimestamp).toBeDefined(),
  );
  const again = await client.startDeploy(input, options);
  await waitsFor(again, holder);
  await hold([]);
  await Promise.all([holder.result(), again.result()]);
  expect(await deployedIn(namespace)).toBe('not-for-history');
});

test.concurrent('a run that supersedes goes before those that wait, which then start nothing', async () => {
  const { namespace, holder } = await busyRelease();
  const second = await queued(client, namespace, 'second');
  await waitsFor(second, holder);
  const hotfix = plan(namespace, [step('conf', [configMap('conf', { value: 'hotfix' })])]);
  const third = await client.startDeploy(hotfix, { ifBusy: 'supersede' });
  await third.result();
  expect(await failureOf(second.result())).toMatchObject({ name: 'Superseded' });
  await expectTidy(namespace, 'superseded', 'succeeded');
});

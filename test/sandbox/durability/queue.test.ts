import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  launchWorker,
  list,
  plan,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, workflowOf } from './support.js';

const version = (namespace, value) =>
  plan(namespace, [step('conf', [configMap('conf', { value }), deployment('web')])]);
const queued = (through, namespace, value) => through.startDeploy(version(namespace, value), { ifBusy: 'wait' });
const deployedIn = async (namespace) => (await get('ConfigMap', namespace, 'conf')).data.value;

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

test.concurrent.each([
  ['a newer input', 'third'],
  ['the input that is deployed', 'first'],
])('a run keeps its place while its worker is down, ahead of one that comes later with %s', async (_name, last) => {
  const [{ namespace, holder, free }, worker] = await Promise.all([busyRelease(), launchWorker()]);
  const second = await queued(clientOn(worker.taskQueue), namespace, 'second');
  await waitsFor(second, holder);
  await worker.kill();
  await free();

  const third = await queued(client, namespace, last);
  await waitsFor(third, second);
  await launchWorker({ taskQueue: worker.taskQueue });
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
  const [{ namespace, holder, free }, worker] = await Promise.all([busyRelease(), launchWorker()]);
  const second = await queued(clientOn(worker.taskQueue), namespace, 'second');
  await waitsFor(second, holder);
  await worker.kill();
  await workflowOf(second).terminate();
  await free();
  await (await queued(client, namespace, 'third')).result();
  expect(await deployedIn(namespace)).toBe('third');
  await expectTidy(namespace, 'succeeded', 'succeeded');
});

import { expect, test } from '@jest/globals';
import { workerBehind } from '../../durability/crew.js';
import { refusal } from '../../durability/proxy.js';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  launchWorker,
  plan,
  step,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, helperStep } from './support.js';

const writeOf = (name) => (request) => request.isWrite && request.path.endsWith(`/${name}`);

/**
 * Deploys on a worker that is frozen at a request, which stays in the network. `relieve()` starts another worker.
 * `thaw()` delivers the request, unless it is given an answer, and returns when the frozen worker has done all it will.
 */
async function frozenDeploy(input, isTheOne) {
  let [freeze, answer] = [];
  const frozen = new Promise((resolve) => (freeze = resolve));
  const worker = await workerBehind((request, forward, { child }) => {
    if (answer || !isTheOne(request)) return forward();
    child.kill('SIGSTOP');
    freeze(forward);
    return new Promise((resolve) => (answer = resolve));
  });
  const run = await clientOn(worker.taskQueue).startDeploy(input);
  const forward = await frozen;
  const thaw = async (reply?) => {
    answer(reply ?? (await forward()));
    worker.child.kill('SIGCONT');
    await worker.kill('SIGTERM');
  };
  return { run, thaw, relieve: () => launchWorker({ taskQueue: worker.taskQueue }) };
}

test.concurrent('a frozen worker cannot bring back a helper', async () => {
  const namespace = unique();
  const { run, thaw, relieve } = await frozenDeploy(plan(namespace, [helperStep]), writeOf('helper'));
  await relieve();
  await run.result();
  await thaw();
  await eventually(() => expectTidy(namespace, 'succeeded'));
});

test.concurrent('a frozen worker cannot overwrite a later deploy', async () => {
  const namespace = unique();
  const input = (image) => plan(namespace, [step('web', [deployment('web', { image })])]);
  await client.deploy(input('app:1'));
  const { run, thaw, relieve } = await frozenDeploy(input('app:2'), writeOf('web'));
  await relieve();
  await run.result();
  await client.deploy(input('app:3'));
  await thaw();
  expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image).toBe('app:3');
  await expectTidy(namespace, 'succeeded', 'succeeded', 'succeeded');
});

test.concurrent('a frozen worker sends no write afterwards, even to an object that nobody has touched', async () => {
  const namespace = unique();
  const input = (key) => plan(namespace, [step('app', [configMap('settings', { key })])]);
  await client.deploy(input('good'));
  const { run, thaw, relieve } = await frozenDeploy(input('bad'), writeOf('settings'));
  await run.cancel();
  await relieve();
  await failureOf(run.result());
  await client.deploy(input('good'));
  await thaw(refusal(503));
  expect((await get('ConfigMap', namespace, 'settings')).data).toEqual({ key: 'good' });
});

test.concurrent('a worker that was frozen as it took the lock leaves no lock and no revision', async () => {
  const namespace = unique();
  const input = (key) => plan(namespace, [step('app', [configMap('settings', { key })])]);
  await client.deploy(input('first'));
  const { run, thaw, relieve } = await frozenDeploy(input('second'), writeOf('leases'));
  await relieve();
  await run.result();
  await client.deploy(input('third'));
  await thaw();
  await expectTidy(namespace, 'succeeded', 'succeeded', 'succeeded');
});

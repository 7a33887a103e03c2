import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  deployment,
  failureOf,
  fileWith,
  job,
  plan,
  setPodRules,
  statefulSet,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';

const only = (namespace, object, more = {}) => plan(namespace, [step('app', [object], more)]);
const failureIn = async (...args) => (await failureOf(client.deploy(only(unique(), ...args)))).failure;
const crashing = { fail: 'crash', 'exit-code': '3', logs: 'starting\ncannot bind port 80\n' };

test.concurrent('a crash loop is explained in the typed error and in the failure that Temporal shows', async () => {
  const namespace = unique();
  const run = await client.startDeploy(only(namespace, deployment('web', { sim: crashing }), { grace: '1s' }));
  const error = await failureOf(run.result());
  expect(error.name).toBe('StepFailed');
  expect(error.failure).toEqual({
    step: 'app',
    object: `Deployment ${namespace}/web`,
    cause: expect.stringMatching(/^0 of 1 ready; web-\S+ is crash looping: container main exited with code 3/),
    pod: expect.stringMatching(/^web-/),
    container: 'main',
    exitCode: 3,
    events: [expect.stringMatching(/^BackOff: /)],
    logs: ['starting', 'cannot bind port 80'],
  });
  const { cause } = await failureOf(temporal.workflow.getHandle(run.info.workflowId).result());
  expect(cause).toMatchObject({ type: 'StepFailed', message: error.message });
});

test.concurrent("a failed Job fails the CLI at once, with its pod's last words", async () => {
  const input = only(unique(), job('migrate', { sim: { ...crashing, fail: 'exit' } }), { grace: '1h' });
  const { code, stderr } = await cli(['deploy', fileWith(input)]);
  expect(code).toBe(1);
  expect(stderr).toMatch(
    /Step app failed: Job \S+\/migrate: .*\n +pod migrate-\w+, container main, exit code 3\n.*last log lines:\n +starting\n +cannot bind port 80/s,
  );
});

test.concurrent('an invalid image name fails at once', async () => {
  const { cause } = await failureIn(deployment('web', { image: 'App:' }), { grace: '1h' });
  expect(cause).toMatch(/^0 of 1 ready; \S+ has an invalid image name/);
});

const mounting = {
  pod: { volumes: [{ name: 'tls', secret: { secretName: 'tls' } }] },
  container: { volumeMounts: [{ name: 'tls', mountPath: '/tls' }] },
};

test.concurrent.each([
  ['a failing pull', { sim: { fail: 'pull' } }, 'cannot pull its image'],
  [
    'a missing Secret',
    { container: { envFrom: [{ secretRef: { name: 'keys' } }] } },
    'cannot start: secret "keys" not found',
  ],
  ['a missing volume', mounting, 'cannot mount a volume: secret "tls" not found'],
])('%s fails after the grace period', async (_, options, words) => {
  const { cause, events } = await failureIn(statefulSet('db', options), { grace: '1s' });
  expect(cause).toContain(`0 of 1 ready; db-0 ${words}`);
  expect(events).not.toEqual([]);
});

test.concurrent('a crash loop that ends within the grace period fails nothing', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', fail: 'crash' }]);
  const run = await client.startDeploy(only(namespace, deployment('web'), { grace: '1h' }));
  await stepIn(run, 'app', 'running', /is crash looping/);
  await setPodRules(namespace, []);
  expect(await run.result()).toMatchObject({ revision: 1 });
});

const tooLarge = { container: { resources: { requests: { memory: '1Pi' } } } };
const noAccount = { pod: { serviceAccountName: 'absent' } };

test.concurrent.each([
  [/^StatefulSet db: 0 of 1 ready; db-0 is unschedulable: insufficient memory$/, statefulSet('db', tooLarge)],
  [/^StatefulSet db: .*serviceaccount "absent" not found/, statefulSet('db', noAccount)],
  [/^Deployment db: .*serviceaccount "absent" not found/, deployment('db', noAccount)],
  [
    /^Deployment db: 0 of 1 ready; pod db-\S+ is not ready yet: container main runs/,
    deployment('db', { sim: { hold: 'true' } }),
  ],
  [/^Job db: .*serviceaccount "absent" not found/, job('db', noAccount)],
])('progress says %s, and no grace period applies', async (reason, object) => {
  const run = await client.startDeploy(only(unique(), object, { grace: '0s' }));
  await stepIn(run, 'app', 'running', reason);
  await run.cancel();
  expect((await failureOf(run.result())).name).toBe('Stopped');
});

test.concurrent("an old revision's crashing pod is never blamed on the deploy that mends it", async () => {
  const namespace = unique();
  const broken = { match: '^web', image: ':1$', fail: 'crash' };
  await setPodRules(namespace, [broken, { match: '^web', hold: true }]);
  await failureOf(client.deploy(only(namespace, deployment('web'), { grace: '0s' })));
  const mended = deployment('web', { image: 'app:2' });
  const { failure } = await failureOf(client.deploy(only(namespace, mended, { grace: '0s', timeout: '3s' })));
  expect(failure.cause).toMatch(/^timed out after 3s(?!.*crash)/);
  await setPodRules(namespace, [broken]);
  expect(await client.deploy(only(namespace, mended, { grace: '0s' }))).toMatchObject({ revision: 3 });
});

test.concurrent(
  'a progress deadline that passed before the deploy does not fail the deploy that mends it',
  async () => {
    const namespace = unique();
    await setPodRules(namespace, [{ match: '^web', hold: true }]);
    const web = deployment('web', { spec: { progressDeadlineSeconds: 1 } });
    const { failure } = await failureOf(client.deploy(only(namespace, web, { grace: '0s' })));
    expect(failure.cause).toMatch(/^exceeded its progress deadline/);
    const run = await client.startDeploy(only(namespace, web, { grace: '1h' }));
    await stepIn(run, 'app', 'running', /progress deadline/);
    await setPodRules(namespace, []);
    expect(await run.result()).toMatchObject({ revision: 2 });
  },
);

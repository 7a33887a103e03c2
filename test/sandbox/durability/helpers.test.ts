import { expect, test } from '@jest/globals';
import { janitorId } from '../../../src/protocol/workflows.js';
import {
  client,
  deployment,
  eventually,
  failureOf,
  get,
  job,
  kube,
  names,
  plan,
  ref,
  setPodRules,
  statefulSet,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { expectTidy, heldPlan, helperStep, waitingFor, workflowOf } from './support.js';

async function heldRun() {
  const held = await heldPlan();
  const run = await client.startDeploy(held.input);
  await waitingFor(run, 'web');
  return { ...held, run, janitor: temporal.workflow.getHandle(janitorId(run.info.runId)) };
}

test.concurrent('when a second helper fails, its log is read and both go', async () => {
  const namespace = unique();
  const failing = job('check', { sim: { fail: 'exit', logs: 'no such table' } });
  const steps = [helperStep, step('check', [failing], { needs: ['helper'], temporary: true })];
  expect((await failureOf(client.deploy(plan(namespace, steps)))).failure.logs).toEqual(['no such table']);
  await expectTidy(namespace, 'failed');
  expect(await names('Job', namespace)).toEqual([]);
});

test.concurrent("helpers go after a step's timeout", async () => {
  const { namespace, input } = await heldPlan({ timeout: '1s' });
  expect((await failureOf(client.deploy(input))).message).toMatch(/Step web failed: .*timed out after 1s/);
  await expectTidy(namespace, 'failed');
  expect(await names('Deployment', namespace)).toEqual(['web']);
});

test.concurrent('helpers go after a cancellation', async () => {
  const { namespace, run } = await heldRun();
  await run.cancel();
  expect(await failureOf(run.result())).toMatchObject({ name: 'Stopped' });
  await expectTidy(namespace, 'cancelled');
});

test.concurrent('helpers go after a termination', async () => {
  const { namespace, run, janitor } = await heldRun();
  await workflowOf(run).terminate();
  await janitor.result();
  await expectTidy(namespace, 'interrupted');
});

test.concurrent("helpers go after the workflow's own timeout", async () => {
  // On a busy machine the time may be up before there is a helper, which would prove nothing.
  for (let seconds = 4; ; seconds *= 2) {
    const { namespace, input } = await heldPlan();
    const options = { taskQueue: 'falsework', workflowId: unique(), workflowExecutionTimeout: seconds * 1000 };
    const run = await temporal.workflow.start('deploy', { ...options, args: [input] });
    expect((await failureOf(run.result())).message).toMatch(/timed out/);
    if (!(await get('Deployment', namespace, 'web'))) continue;
    await temporal.workflow.getHandle(janitorId(run.firstExecutionRunId)).result();
    return expectTidy(namespace, 'interrupted');
  }
});

test.concurrent('the next run cleans up after a run that was terminated with its janitor', async () => {
  const { namespace, run, janitor } = await heldRun();
  await janitor.terminate();
  expect(await names('Deployment', namespace)).toContain('helper');
  await workflowOf(run).terminate();
  await client.deploy(plan(namespace, [step('web', [deployment('web')], { wait: false })]));
  await expectTidy(namespace, 'interrupted', 'succeeded');
});

test.concurrent("a helper account that we left is replaced, and someone else's is refused", async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  const account = (name, labels?) => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name, namespace, labels },
  });
  const mark = { 'falsework.dev/release': 'app', 'falsework.dev/release-namespace': namespace };
  await kube.create(account('ours', { ...mark, 'falsework.dev/run': 'an-earlier-run' }));
  await kube.create(account('theirs'));
  const needing = (name) => plan(namespace, [step('hook', [account(name, {})], { temporary: true })]);

  expect((await failureOf(client.deploy(needing('theirs')))).message).toMatch(/theirs.*exists already/);
  await client.deploy(needing('ours'));
  expect((await names('ServiceAccount', namespace)).filter((name) => name !== 'default')).toEqual(['theirs']);
});

test.concurrent('a change that can never be made fails at once, and does not hold up its correction', async () => {
  const namespace = unique();
  const input = (options) => plan(namespace, [step('db', [statefulSet('db', options)])]);
  await client.deploy(input({}));
  const error = await failureOf(client.deploy(input({ spec: { serviceName: 'other' } })));
  expect(error.message).toMatch(/cannot be changed in place/);
  expect(await client.deploy(input({ image: 'app:2' }))).toMatchObject({ revision: 2 });
});

test.concurrent('a Deployment that is deleted during its wait is made again', async () => {
  const { namespace, input, lift, run } = await heldRun();
  await kube.delete(ref('Deployment', namespace, 'web'));
  await eventually(async () => expect(await get('Deployment', namespace, 'web')).toBeDefined());
  await lift();
  await run.result();
  expect(await client.deploy(input)).toMatchObject({ changed: false });
});

test.concurrent(
  'of two deploys that start at once under different IDs, one runs and one is told who does',
  async () => {
    const { namespace, input, lift } = await heldPlan();
    const runs = await Promise.all([1, 2].map(() => client.startDeploy(input, { workflowId: unique() })));
    const refused = await Promise.race(runs.map((run) => run.result().catch((error) => error)));
    expect(refused.name).toBe('Busy');
    await lift();
    const winner = runs.find(({ info }) => info.runId === refused.holder.runId);
    expect(await winner.result()).toMatchObject({ revision: 1 });
    await expectTidy(namespace, 'succeeded');
  },
);

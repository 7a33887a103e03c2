import { expect, test } from '@jest/globals';
import { ServiceError } from '@temporalio/client';
import {
  cli,
  client,
  clientOf,
  configMap,
  failureOf,
  launchWorker,
  names,
  plan,
  step,
  stepIn,
  temporal,
  unique,
} from '../../support/index.js';

const gated = (namespace, value = '1') =>
  plan(namespace, [
    step('canary', [configMap('canary', { value })]),
    step('rest', [configMap('rest')], { needs: ['canary'], approval: 'Is the canary well?', timeout: '1s' }),
  ]);

test.concurrent(
  'waits past its timeout and a dead worker, then goes on at "falsework approve" on another',
  async () => {
    const namespace = unique();
    const worker = await launchWorker();
    const { taskQueue } = worker;
    const run = await clientOf({ taskQueue }).startDeploy(gated(namespace));
    expect((await stepIn(run, 'rest', 'approval')).reason).toBe('Is the canary well?');
    await worker.kill();
    await launchWorker({ taskQueue });

    const approve = (name) => cli(['approve', 'app', name, '-n', namespace, '--task-queue', taskQueue]);
    await stepIn(run, 'rest', 'approval');
    expect(await approve('rets')).toMatchObject({ code: 2, stderr: expect.stringContaining('did you mean "rest"') });
    expect(await names('ConfigMap', namespace)).toEqual(['canary']);
    expect((await approve('rest')).code).toBe(0);
    await run.result();
    expect(await names('ConfigMap', namespace)).toEqual(['canary', 'rest']);
  },
);

test.concurrent("takes Temporal's own signal, and does not ask for a step that is unchanged", async () => {
  const namespace = unique();
  const run = await client.startDeploy(gated(namespace));
  await stepIn(run, 'rest', 'approval');
  await temporal.workflow.getHandle(run.info.workflowId).signal('approve');
  await run.result();
  expect(await client.deploy(gated(namespace, '2'))).toMatchObject({ revision: 2 });
});

test.concurrent('is not lost when Temporal drops the update that carries it', async () => {
  const namespace = unique();
  const startUpdate = () => Promise.reject(new ServiceError('Workflow Update failed'));
  const run = await clientOf({ interceptors: { workflow: [{ startUpdate }] } }).startDeploy(gated(namespace));
  await stepIn(run, 'rest', 'approval');
  expect((await run.approve({ step: 'rest' })).message).toContain('Temporal keeps it');
  await run.result();
  expect(await names('ConfigMap', namespace)).toEqual(['canary', 'rest']);
});

test.concurrent('can be cancelled while it waits', async () => {
  const namespace = unique();
  const run = await client.startDeploy(gated(namespace));
  await stepIn(run, 'rest', 'approval');
  await client.cancel({ name: 'app', namespace });
  expect((await failureOf(run.result())).how).toBe('cancelled');
  expect((await client.status({ name: 'app', namespace })).revision.outcome).toBe('cancelled');
});

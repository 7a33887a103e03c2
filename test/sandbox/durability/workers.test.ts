import { expect, test } from '@jest/globals';
import { configMap, eventually, failureOf, launchWorker, step, stepIn } from '../../support/index.js';
import { clientOn, expectTidy, heldPlan, waitingFor, workflowOf } from './support.js';

/** A run that waits on a worker of its own. */
async function heldRun(options = {}, ...moreSteps) {
  const [held, worker] = await Promise.all([heldPlan(options), launchWorker()]);
  held.input.spec.steps.push(...moreSteps);
  const run = await clientOn(worker.taskQueue).startDeploy(held.input);
  await waitingFor(run, 'web');
  return { ...held, worker, run, another: () => launchWorker({ taskQueue: worker.taskQueue }) };
}

test.concurrent(
  "a run outlasts an outage that is longer than its step's timeout, and another at its approval",
  async () => {
    const last = step('last', [configMap('last')], { needs: ['web'], approval: true });
    const { namespace, lift, worker, run, another } = await heldRun({ timeout: '8s' }, last);
    await worker.kill('SIGKILL');
    await lift();
    const hasTimedOut = async () =>
      (await workflowOf(run).fetchHistory()).events.some((each) => each.activityTaskTimedOutEventAttributes);
    await eventually(async () => expect(await hasTimedOut()).toBe(true));

    const second = await another();
    await stepIn(run, 'last', 'approval');
    await second.kill('SIGKILL');
    await run.approve('last');
    await another();
    expect(await run.result()).toMatchObject({ revision: 1 });
    await expectTidy(namespace, 'succeeded');
  },
);

test.concurrent('SIGTERM hands a wait to another worker, and cancels nothing', async () => {
  const { namespace, lift, worker, run, another } = await heldRun();
  expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
  // Given back, where a dead worker's would have had to time out.
  const [wait] = (await workflowOf(run).describe()).raw.pendingActivities;
  expect(wait.lastFailure.applicationFailureInfo.type).toBe('WorkerStopped');
  await another();
  await lift();
  await run.result();
  await expectTidy(namespace, 'succeeded');
});

test.concurrent('a cancellation that finds its worker dead is still a cancellation', async () => {
  const { namespace, worker, run, another } = await heldRun();
  await another();
  await worker.kill('SIGKILL');
  await run.cancel();
  expect(await failureOf(run.result())).toMatchObject({ name: 'Stopped' });
  await expectTidy(namespace, 'cancelled');
});

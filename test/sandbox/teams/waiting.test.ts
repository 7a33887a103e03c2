import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import {
  client,
  clientOf,
  configMap,
  deployment,
  env,
  eventually,
  failureOf,
  launchWorker,
  plan,
  step,
  stepIn,
  unique,
} from '../../support/index.js';
import { expectTidy, heldPlan, workflowOf } from '../durability/support.js';
import { detailsOf, gated } from './support.js';

test.concurrent('after a minute, waits heartbeat seldom, and can still be approved and cancelled', async () => {
  const { namespace, input } = await heldPlan();
  input.spec.steps.push(step('gate', [configMap('gate')], { approval: true }));
  let queries = 0;
  const query = (request, next) => (queries++, next(request));
  const run = await clientOf({ interceptors: { workflow: [{ query }] } }).startDeploy(input);
  await stepIn(run, 'web', 'running');
  const queued = await client.startDeploy(plan(namespace, [step('a', [configMap('a')])]), { ifBusy: 'wait' });

  const pending = async () =>
    (await Promise.all([run, queued].map((each) => workflowOf(each).describe()))).flatMap(
      ({ raw }) => raw.pendingActivities,
    );
  const beats = async () => (await pending()).map(({ lastHeartbeatTime }) => String(lastHeartbeatTime.seconds)).sort();
  await eventually(async () => {
    expect((await pending()).map(({ activityOptions }) => Number(activityOptions.heartbeatTimeout.seconds))).toEqual([
      60, 60, 60,
    ]);
    await beats();
  });
  await sleep(1500);
  await run.progress();
  const before = [await beats(), queries];
  for (let round = 0; round < 10; round++) await Promise.all([run.progress(), sleep(300)]);
  expect([await beats(), queries]).toEqual(before);
  expect(await detailsOf(queued)).toContain(`waiting for workflow ${run.info.workflowId}`);

  await run.approve({ step: 'gate' });
  await stepIn(run, 'gate', 'ready');
  for (const each of [queued, run]) {
    await each.cancel();
    expect(await failureOf(each.result())).toMatchObject({ how: 'cancelled' });
  }
  await expectTidy(namespace, 'cancelled');
});

test.concurrent('notifications hold up no deploy, and are retried by the next worker', async () => {
  const received = [];
  let isUp = false;
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (isUp) received.push(body.text);
    response.writeHead(isUp ? 200 : 503).end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const args = ['--notify', `http://127.0.0.1:${server.address().port}/hook`];
  const worker = await launchWorker({ args });
  const { taskQueue } = worker;
  const [own, namespace] = [clientOf({ taskQueue }), unique()];

  const run = await own.startDeploy(gated(namespace), { note: '<!channel>' });
  await stepIn(run, 'rest', 'approval');
  await run.approve('rest');
  await run.result();
  await own.deploy(gated(namespace));
  await failureOf(
    own.deploy(
      plan(namespace, [...gated(namespace).spec.steps, step('web', [deployment('web', { image: 'NO GOOD' })])]),
    ),
  );
  await worker.kill('SIGTERM');
  isUp = true;
  await launchWorker({ taskQueue, args });

  await eventually(() => expect(received).toHaveLength(3));
  expect(received.toSorted()).toEqual([
    expect.stringMatching(/revision 1: step rest waits for approval[^]*&lt;!channel&gt;[^]*--revision 1/),
    expect.stringMatching(/revision 1: succeeded/),
    expect.stringMatching(/revision 2: failed[^]*Step web failed/),
  ]);
  expect(received.toSorted()[0]).toContain(
    `<${env.TEMPORAL_UI_URL}/namespaces/default/workflows/${run.info.workflowId}/${run.info.runId}|`,
  );
  server.close();
});

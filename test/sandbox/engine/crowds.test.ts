import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  job,
  launchWorker,
  list,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { clientOn, expectTidy, workflowOf } from '../durability/support.js';

const NAMES = Array.from({ length: 30 }, (_, at) => `s${at}`);

/** Thirty steps between a first and a last. */
async function crowdOf(make, rules, more = {}) {
  const namespace = unique();
  await setPodRules(namespace, rules);
  const steps = [
    step('first', [configMap('first')]),
    ...NAMES.map((name) => step(name, [make(name)], { needs: ['first'], ...more })),
    step('last', [configMap('last')], { needs: NAMES }),
  ];
  return { namespace, source: plan(namespace, steps) };
}

const stateOf = async (run, name) => (await run.progress()).steps.find((each) => each.name === name);

test.concurrent('steps that start together share an activity, and a slow one goes on by itself', async () => {
  const { namespace, source } = await crowdOf(
    (name) => (name === 's7' ? deployment : configMap)(name),
    [{ match: '', hold: true }],
  );
  const run = await client.startDeploy(source);
  await eventually(async () => expect((await stateOf(run, 's7')).reason).toMatch(/Deployment s7: 0 of 1 ready/));
  expect((await stateOf(run, 's8')).state).toBe('ready');
  expect(await get('ConfigMap', namespace, 'last')).toBeUndefined();

  await setPodRules(namespace, []);
  await run.result();
  const { events } = await workflowOf(run).fetchHistory();
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect([...new Set(activities)]).toEqual(['open', 'applyTogether', 'wait', 'close']);
  expect(await client.deploy(source)).toMatchObject({ changed: false });
});

test.concurrent('the failure of one is reported as its own, and stops the others', async () => {
  const { namespace, source } = await crowdOf(
    deployment,
    [
      { match: '^s3-', fail: 'crash', logs: 'no database' },
      { match: '', hold: true },
    ],
    { grace: '1s' },
  );
  const run = await client.startDeploy(source);
  expect((await failureOf(run.result())).failure).toMatchObject({
    step: 's3',
    logs: expect.arrayContaining(['no database']),
  });
  const states = await Promise.all(['s3', 's4', 'last'].map(async (name) => (await stateOf(run, name)).state));
  expect(states).toEqual(['failed', 'stopped', 'pending']);
  await expectTidy(namespace, 'failed');
});

test.concurrent("a step's timeout holds in a crowd", async () => {
  const { source } = await crowdOf(deployment, [{ match: '', hold: true }], { timeout: '4s' });
  expect((await failureOf(client.deploy(source))).message).toMatch(/timed out after 4s/);
});

test.concurrent('a crowd can be cancelled', async () => {
  const { namespace, source } = await crowdOf(job, [{ match: '', hold: true }]);
  const run = await client.startDeploy(source);
  await eventually(async () => expect(await list('Job', namespace)).toHaveLength(30));
  await run.cancel();
  expect((await failureOf(run.result())).how).toBe('cancelled');
  await expectTidy(namespace, 'cancelled');
});

test.concurrent('after its worker is killed, no Job of it runs twice', async () => {
  const { namespace, source } = await crowdOf(job, [{ match: '^s2?[0-9]-', hold: true }]);
  const worker = await launchWorker();
  const run = await clientOn(worker.taskQueue).startDeploy(source);
  const uids = async () => (await list('Job', namespace)).map(({ metadata }) => metadata.uid).sort();
  await eventually(async () => expect(await uids()).toHaveLength(30));
  const before = await uids();
  await worker.kill();
  await Promise.all([setPodRules(namespace, []), launchWorker({ taskQueue: worker.taskQueue })]);
  await run.result();
  expect(await uids()).toEqual(before);
  await expectTidy(namespace, 'succeeded');
});

import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  eventually,
  failureOf,
  get,
  job,
  kube,
  names,
  observe,
  plan,
  ref,
  setPodRules,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

async function counter(namespace) {
  const observer = await observe(namespace, ['Job']);
  return async (name) =>
    (await observer.events()).filter((event) => event.type === 'ADDED' && event.name === name).length;
}

test.concurrent('runs a Job again only if its spec changed, even after its TTL has removed it', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = (image, value) =>
    plan(namespace, [
      step('migrate', [job('migrate', { image, spec: { ttlSecondsAfterFinished: 0 } }), configMap('conf', { value })]),
    ]);
  await client.deploy(input('app:1', 'a'));
  await eventually(async () => expect(await names('Job', namespace)).toEqual([]));
  await client.deploy(input('app:1', 'b'));
  expect(await runs('migrate')).toBe(1);
  await client.deploy(input('app:2', 'b'));
  expect(await runs('migrate')).toBe(2);
  await client.deploy(input('app:2', 'b'), { rerun: ['migrate'] });
  expect(await runs('migrate')).toBe(3);
});

test.concurrent('replaces a changed Job together with its pods', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('migrate', [job('migrate')])]));
  const [oldPod] = await names('Pod', namespace);
  await client.deploy(plan(namespace, [step('migrate', [job('migrate', { image: 'app:2' })])]));
  expect((await get('Job', namespace, 'migrate')).spec.template.spec.containers[0].image).toBe('app:2');
  expect(await names('Pod', namespace)).toEqual([expect.not.stringMatching(oldPod)]);
});

test.concurrent('the next deploy replaces a failed Job, and leaves its finished neighbour alone', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = plan(namespace, [step('first', [job('fine')]), step('second', [job('flaky')], { needs: ['first'] })]);
  await setPodRules(namespace, [{ match: '^flaky', fail: 'exit', exitCode: 3 }]);
  expect((await failureOf(client.deploy(input))).failure).toMatchObject({ step: 'second', exitCode: 3 });
  await setPodRules(namespace, []);
  await client.deploy(input);
  expect([await runs('fine'), await runs('flaky')]).toEqual([1, 2]);
});

test.concurrent(
  'a run-once Job is not replaced while it runs, and not repeated after a change or a reinstall',
  async () => {
    const namespace = unique();
    const runs = await counter(namespace);
    const input = (image) => plan(namespace, [step('format', [job('format', { image })], { run: 'once' })]);
    await setPodRules(namespace, [{ match: '', hold: true }]);
    const first = await client.startDeploy(input('app:1'));
    await eventually(async () => expect((await kube.list(ref('Pod', namespace)))[0].status.phase).toBe('Running'));
    const second = await client.startDeploy(input('app:2'), { ifBusy: 'supersede' });
    await failureOf(first.result());
    await stepIn(second, 'format', 'running', /1 running/);
    await setPodRules(namespace, []);
    await second.result();

    await client.deploy(input('app:3'));
    await client.destroy({ name: 'app', namespace });
    await client.deploy(input('app:3'));
    expect(await runs('format')).toBe(1);
  },
);

test.concurrent('an on-change Job runs whenever something that it needs was written', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = (needed, other) =>
    plan(namespace, [
      step('needed', [configMap('needed', { needed })]),
      step('between', [configMap('between')], { needs: ['needed'] }),
      step('other', [configMap('other', { other })]),
      step('smoke', [job('smoke')], { needs: ['between'], run: 'onChange', temporary: true }),
    ]);
  await client.deploy(input('1', '1'));
  await client.deploy(input('1', '2'));
  expect(await runs('smoke')).toBe(1);
  await client.deploy(input('2', '2'));
  expect(await runs('smoke')).toBe(2);
});

test.concurrent('a Job that is deleted while it runs is neither taken for done nor started again', async () => {
  const namespace = unique();
  const run = await client.startDeploy(plan(namespace, [step('migrate', [job('migrate', { sim: { hold: 'true' } })])]));
  await stepIn(run, 'migrate', 'running', /running/);
  await kube.delete(ref('Job', namespace, 'migrate'));
  expect((await failureOf(run.result())).message).toContain('deleted before it completed');
  expect(await names('Job', namespace)).toEqual([]);
});

test.concurrent(
  'a rollback to a revision whose Job failed runs that Job, and one that a rollback took away is remembered',
  async () => {
    const namespace = unique();
    const release = { name: 'app', namespace };
    const runs = await counter(namespace);
    const old = (value) => plan(namespace, [step('app', [configMap('conf', { value })])]);
    const migrating = plan(namespace, [step('app', [configMap('conf'), job('migrate')])]);
    await client.deploy(old('1'));
    await setPodRules(namespace, [{ match: '', fail: 'exit' }]);
    await failureOf(client.deploy(migrating));
    await setPodRules(namespace, []);
    await client.rollback(release, { revision: 2 });
    expect(await runs('migrate')).toBe(2);

    await client.rollback(release, { revision: 1 });
    await client.deploy(old('hotfix'));
    await client.deploy(migrating);
    expect(await runs('migrate')).toBe(2);
  },
);

test.concurrent('a Job that moves to another release does not run again there', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const steps = [step('seed', [job('seed')], { temporary: true, run: 'once' })];
  await client.deploy(plan(namespace, steps, {}, 'whole'));
  await client.deploy(plan(namespace, steps, {}, 'part'), { takeFrom: ['whole'] });
  expect(await runs('seed')).toBe(1);
});

test.concurrent('what stands beside an "always" Job is deployed like anything else', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = (value) =>
    plan(namespace, [step('app', [configMap('conf', { value }), job('notify')], { run: 'always' })]);
  for (const value of ['1', '1', '2']) await client.deploy(input(value));
  expect([(await get('ConfigMap', namespace, 'conf')).data.value, await runs('notify')]).toEqual(['2', 2]);
});

test.concurrent('a Job that nobody waited for is tried again if it failed', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = plan(namespace, [step('app', [job('warm', { sim: { fail: 'exit' } })], { wait: false })]);
  await client.deploy(input);
  await eventually(async () => expect((await get('Job', namespace, 'warm')).status.conditions[0].status).toBe('True'));
  await client.deploy(input);
  expect(await runs('warm')).toBe(2);
});

test.concurrent('asking again for a rerun waits for the Job that the first time started', async () => {
  const namespace = unique();
  const runs = await counter(namespace);
  const input = plan(namespace, [step('format', [job('format')], { run: 'once' })]);
  await setPodRules(namespace, [{ match: '', hold: true }]);
  await stepIn(await client.startDeploy(input), 'format', 'running', /1 running/);
  const again = await client.startDeploy(input, { rerun: ['format'], ifBusy: 'supersede' });
  await stepIn(again, 'format', 'running', /1 running/);
  await setPodRules(namespace, []);
  await again.result();
  expect(await runs('format')).toBe(1);
});

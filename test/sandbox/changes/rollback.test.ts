import { expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  failureOf,
  get,
  job,
  kube,
  names,
  observe,
  plan,
  ref,
  secret,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

const imageOf = async (namespace) => (await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image;
const outcomes = async (namespace) =>
  (await client.history({ name: 'app', namespace })).map(({ outcome, rollbackTo }) =>
    [outcome, rollbackTo].join(' ').trim(),
  );

test.concurrent(
  'returns the whole system to the last good revision, and runs only its on-change Jobs again',
  async () => {
    const namespace = unique();
    const version = (tag, ...more) =>
      plan(namespace, [
        step('migrate', [job('migrate', { image: `app:${tag}` })]),
        step('web', [deployment('web', { image: `app:${tag}` }), ...more], { needs: ['migrate'] }),
        step('smoke', [job('smoke')], { needs: ['web'], run: 'onChange' }),
      ]);
    await client.deploy(version(1, configMap('only-in-1')));
    await client.deploy(version(2, configMap('only-in-2')));
    const observer = await observe(namespace, ['Job']);
    const started = async () =>
      (await observer.events()).filter(({ type }) => type === 'ADDED').map(({ name }) => name);

    expect(await client.rollback({ name: 'app', namespace })).toMatchObject({
      revision: 3,
      notUndone: [`Job ${namespace}/migrate`],
    });
    expect([await imageOf(namespace), await names('ConfigMap', namespace), await started()]).toEqual([
      'app:1',
      ['only-in-1'],
      ['smoke'],
    ]);
    await client.deploy(version(2, configMap('only-in-2')));
    expect(await started()).toEqual(['smoke', 'smoke']);
    expect(await outcomes(namespace)).toEqual(['succeeded', 'succeeded', 'succeeded 1', 'succeeded']);
  },
);

test.concurrent('supersedes a running deploy, and skips approvals', async () => {
  const namespace = unique();
  const version = (options) => plan(namespace, [step('web', [deployment('web', options)], { approval: true })]);
  const approved = async (options) => {
    const run = await client.startDeploy(version(options));
    await run.approve('web');
    return run;
  };
  await (await approved({})).result();
  const stuck = await approved({ image: 'app:2', sim: { hold: 'true' } });
  await stepIn(stuck, 'web', 'running', /Deployment web/);
  await client.rollback({ name: 'app', namespace });
  expect([await imageOf(namespace), await outcomes(namespace)]).toEqual([
    'app:1',
    ['succeeded', 'superseded', 'succeeded 1'],
  ]);
});

test.concurrent('rolls back unasked if told to, and still fails', async () => {
  const namespace = unique();
  const version = (image) => plan(namespace, [step('web', [deployment('web', { image })])]);
  const options = { rollbackOnFailure: true };
  expect((await failureOf(client.deploy(version('NOT AN IMAGE'), options))).message).toContain('Not rolled back');
  await client.deploy(version('app:1'));
  const error = await failureOf(client.deploy(version('NOT AN IMAGE'), options));
  expect([error.name, error.failure.rollback]).toEqual(['StepFailed', 'Rolled back, as revision 4.']);
  expect(await imageOf(namespace)).toBe('app:1');
});

test.concurrent('keeps ten revisions, and collects the stored data of the others', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const stored = async () =>
    (await kube.list({ ...ref('Secret', namespace), labelSelector: 'falsework.dev/data' })).length;
  const deploy = (number) =>
    client.deploy(plan(namespace, [step('app', [secret('keys', { key: `value-${number}` })])]));
  for (let number = 1; number <= 10; number++) await deploy(number);
  const atTen = await stored();
  for (const number of [11, 12]) await deploy(number);

  expect((await client.history(release)).map(({ number }) => number)).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  expect(await stored()).toBe(atTen);
  expect((await failureOf(client.rollback(release, { revision: 2 }))).message).toContain('no revision 2, only 3, 4');
  await client.rollback(release, { revision: 3 });
  expect((await get('Secret', namespace, 'keys')).data.key).toBe(btoa('value-3'));
});

test.concurrent('keeps the last good revision, however many fail after it', async () => {
  const namespace = unique();
  const version = (image) =>
    client.deploy(plan(namespace, [step('web', [deployment('web', { image })])]), { keepRevisions: 1 });
  await version('app:1');
  for (const image of ['BAD 1', 'BAD 2']) await failureOf(version(image));
  expect((await client.history({ name: 'app', namespace })).map(({ number }) => number)).toEqual([1, 3]);
});

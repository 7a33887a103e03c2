import { expect, test } from '@jest/globals';
import { App, configMap, job, step } from './support.js';

const steps = (run, { image = 'app:1', before = '1', beside = '1' } = {}) => [
  step('before', [configMap('before', { before })]),
  step('beside', [configMap('beside', { beside })]),
  step('job', [job('job', { image })], { needs: ['before'], run }),
];
const CHANGES = [{}, { image: 'app:2' }, { before: '2' }, { beside: '2' }];

test.each([
  // Whether it runs again after: nothing, its own change, a change in what it needs, a change elsewhere.
  ['onSpecChange', [false, true, false, false]],
  ['once', [false, false, false, false]],
  ['onChange', [false, true, true, false]],
  ['always', [false, false, true, true]],
])('when a Job with run: %s runs again', async (run, expected) => {
  const app = new App();
  await app.deploy(steps(run));
  const decisions = await Promise.all(CHANGES.map((change) => app.decide(steps(run, change))));
  expect(decisions.map(({ actions }) => actions.job === 'replace')).toEqual(expected);
});

test('a Job that its TTL has removed does not run again, unless asked', async () => {
  const app = new App();
  await app.deploy(steps('once'));
  await app.remove(app.find('job'));
  expect((await app.decide(steps('once'))).makesRevision).toBe(false);
  expect((await app.decide(steps('once'), { options: { rerun: ['job'] } })).actions).toEqual({ job: 'create' });
});

test('a rerun that was cancelled before it began is not left due', async () => {
  const app = new App();
  await app.deploy(steps('once'));
  const gated = steps('once').map((each) => ({ ...each, approval: true }));
  expect(await app.deploy(gated, { options: { rerun: ['job'] }, atApproval: () => 'cancelled' })).toBe('cancelled');
  expect((await app.decide(steps('once'))).actions).toEqual({});
});

test('a rollback lists a migration as not undone, and going forward does not repeat it', async () => {
  const app = new App();
  await app.deploy(steps(undefined));
  await app.deploy(steps(undefined, { image: 'app:2', beside: '2' }));
  expect(await app.decide(undefined, { verb: 'rollback' })).toMatchObject({ notUndone: ['Job home/job'] });
  await app.run('rollback', 'app');
  expect((await app.decide(steps(undefined, { image: 'app:2', beside: '2' }))).actions).toEqual({ beside: 'update' });
});

test('a misspelt step to rerun is refused', async () => {
  expect((await new App().decide(steps('once'), { options: { rerun: ['jbo'] } })).refusal).toMatch(
    /cannot rerun "jbo"/,
  );
});

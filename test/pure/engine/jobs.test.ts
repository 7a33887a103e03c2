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
])('when a Job with run: %s runs again', (run, expected) => {
  const app = new App();
  app.deploy(steps(run));
  expect(CHANGES.map((change) => app.decide(steps(run, change)).actions.job === 'replace')).toEqual(expected);
});

test('a Job that its TTL has removed does not run again, unless asked', () => {
  const app = new App();
  app.deploy(steps('once'));
  app.remove(app.find('job'));
  expect(app.decide(steps('once')).makesRevision).toBe(false);
  expect(app.decide(steps('once'), { options: { rerun: ['job'] } }).actions).toEqual({ job: 'create' });
});

test('a rerun that was cancelled before it began is not left due', () => {
  const app = new App();
  app.deploy(steps('once'));
  const gated = steps('once').map((each) => ({ ...each, approval: true }));
  expect(app.deploy(gated, { options: { rerun: ['job'] }, atApproval: () => 'cancelled' })).toBe('cancelled');
  expect(app.decide(steps('once')).actions).toEqual({});
});

test('a rollback lists a migration as not undone, and going forward does not repeat it', () => {
  const app = new App();
  app.deploy(steps(undefined));
  app.deploy(steps(undefined, { image: 'app:2', beside: '2' }));
  expect(app.decide(undefined, { verb: 'rollback' })).toMatchObject({ notUndone: ['Job home/job'] });
  app.run('rollback', 'app');
  expect(app.decide(steps(undefined, { image: 'app:2', beside: '2' })).actions).toEqual({ beside: 'update' });
});

test('a misspelt step to rerun is refused', () => {
  expect(new App().decide(steps('once'), { options: { rerun: ['jbo'] } }).refusal).toMatch(/cannot rerun "jbo"/);
});

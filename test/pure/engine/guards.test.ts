import { expect, test } from '@jest/globals';
import { App, configMap, failing, job, step } from './support.js';

const rest = step('rest', [configMap('rest')]);
const db = (more = {}) => step('db', [configMap('db')], more);
const gate = step('gate', [configMap('gate')], { approval: true });
const fixed = (value, after?) => ({ fixed: [{ name: 'size', value, reason: 'disks', after }] });
const ENDINGS = [
  ['failed', [failing], {}],
  ['cancelled', [gate], { atApproval: () => 'cancelled' }],
  ['superseded', [gate], { atApproval: () => 'superseded' }],
];

test.each(ENDINGS)('a %s revision lifts no guard', async (outcome, last, request) => {
  const app = new App();
  await app.deploy([rest, db({ protect: true })], { spec: fixed('1') });
  expect(await app.deploy([rest, db(), ...last], { ...request, options: { unfix: ['size'] } })).toBe(outcome);
  expect((await app.decide([rest])).refusal).toMatch(/cannot be removed[^]*is protected/);
});

test('a successful revision does', async () => {
  const app = new App();
  await app.deploy([rest, db({ protect: true })], { spec: fixed('1') });
  await app.deploy([rest, db()], { options: { unfix: ['size'] } });
  expect(await app.decide([rest])).toMatchObject({ refusal: '', pruned: { db: 'deleted' } });
});

test.each(ENDINGS)(
  'the new guards of a %s revision do not block its undoing, and keep what it made',
  async (_, last, request) => {
    const app = new App();
    await app.deploy([rest]);
    await app.deploy([rest, db({ protect: true }), ...last], { ...request, spec: fixed('1') });
    const undone = { refusal: '', pruned: { db: expect.stringMatching(/protects it/) } };
    expect(await app.decide(undefined, { verb: 'rollback' })).toMatchObject(undone);
    expect(await app.decide([rest])).toMatchObject(undone);
    expect((await app.decide([rest], { spec: fixed('2') })).refusal).toMatch(/cannot change from "1" to "2"/);
  },
);

test.each([
  ['ran', (format) => [format, failing], /cannot be removed/],
  ['never ran', (format) => [failing, format], /^$/],
])("a failed revision's fixed value, whose Job %s", async (_, order, refusal) => {
  const app = new App();
  await app.deploy([rest]);
  const after = { apiVersion: 'batch/v1', kind: 'Job', name: 'format' };
  await app.deploy([rest, ...order(step('format', [job('format')], { run: 'once' }))], { spec: fixed('1', after) });
  expect((await app.decide(undefined, { verb: 'rollback' })).refusal).toMatch(refusal);
});

test.each([
  [1, false],
  [2, true],
])('a rollback to revision %i asks for approval: %s', async (revision, asks) => {
  const app = new App();
  const version = (value) => [step('app', [configMap('app', { value })], { approval: true })];
  await app.deploy(version('approved'));
  await app.deploy(version('rejected'), { atApproval: () => 'cancelled' });
  await app.deploy(version('present'));
  expect((await app.decide(undefined, { verb: 'rollback', options: { revision } })).steps[0].asksApproval).toBe(asks);
});

test.each([
  [10, 1, {}, /would delete 9 of the release's 10/],
  [10, 1, { allowMassPrune: true }, /^$/],
  [6, 1, {}, /^$/],
  [20, 10, {}, /^$/],
])('going from %i objects to %i with %j', async (before, after, options, refusal) => {
  const app = new App();
  const maps = (length) => [
    step(
      'all',
      Array.from({ length }, (_, index) => configMap(`map-${index}`)),
    ),
  ];
  await app.deploy(maps(before));
  expect((await app.decide(maps(after), { options })).refusal).toMatch(refusal);
});

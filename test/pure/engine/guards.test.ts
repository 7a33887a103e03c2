import { expect, test } from '@jest/globals';
import { PARTS } from '../../model/operations.js';
import { App, configMap, failing, job, secret, step } from './support.js';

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

test('a release keeps as many revisions as it was last told to', async () => {
  const app = new App();
  const version = (value) => [step('app', [configMap('app', { value: String(value) })])];
  await app.deploy(version(0));
  await app.deploy(version(0), { options: { keepRevisions: 12 } });
  for (let value = 1; value < 14; value++) await app.deploy(version(value));
  expect(await app.history('app')).toHaveLength(12);
});

test('a deploy from a revision that is no longer the present one is refused', async () => {
  const app = new App();
  await app.deploy([rest]);
  await app.deploy([rest, db()], { options: { from: 1 } });
  expect(await app.deploy([rest], { options: { from: 1 } })).toBe('refused');
});

test('a rollback says that it brings back an earlier value of a Secret', async () => {
  const app = new App();
  for (const token of ['leaked', 'fresh']) await app.deploy([step('app', [secret('keys', { token })])]);
  expect((await app.decide(undefined, { verb: 'rollback' })).warned).toMatch(
    /^Secret home\/keys: gets an earlier value back/,
  );
});

test('a CRD that serves a newer version is left alone, by a rollback too', async () => {
  const app = new App();
  const serving = (...names) => {
    const { spec, ...definition } = PARTS.definition('home');
    const versions = names.map((name) => ({ ...spec.versions[0], name, storage: name === names.at(-1) }));
    return [step('crds', [{ ...definition, spec: { ...spec, versions } }])];
  };
  await app.deploy(serving('v1beta1'));
  await app.deploy(serving('v1beta1', 'v1'));
  const left = { actions: {}, refusal: '', warned: expect.stringContaining('newer version') };
  expect(await app.decide(undefined, { verb: 'rollback' })).toEqual(expect.objectContaining(left));
  expect(await app.decide(serving('v1alpha2', 'v1beta2'))).toEqual(expect.objectContaining(left));
  expect(Object.values((await app.decide(serving('v1'))).actions)).toEqual(['update']);
});

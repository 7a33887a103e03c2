import { expect, test } from '@jest/globals';
import { PARTS } from '../../model/operations.js';
import { App, configMap, deployment, failing, inHome, secret, step } from './support.js';

const labelsOf = (release) => ({ 'falsework.dev/release': release, 'falsework.dev/release-namespace': 'home' });
const conf = [step('app', [configMap('conf')])];
const other = [step('other', [configMap('other')])];

test.each([
  ['nobody', {}, {}, /belongs to no release.*--adopt/],
  ['Helm', { annotations: { 'meta.helm.sh/release-name': 'old' } }, {}, /the Helm release old/],
  ['another release', { labels: labelsOf('old') }, { adopt: true }, /--take-from home\/old/],
  ['a release that is not the one named', { labels: labelsOf('old') }, { takeFrom: ['elsewhere/old'] }, /--take-from/],
  ['nobody, with our label', { labels: labelsOf('app') }, {}, /not the object in its record/],
])('an object of %s is refused', async (_, metadata, options, refusal) => {
  const app = new App();
  await app.create(inHome(configMap('conf'), metadata));
  expect((await app.decide(conf, { options })).refusal).toMatch(refusal);
});

test.each([
  [{}, { adopt: true }],
  [{ labels: labelsOf('old') }, { takeFrom: ['old'] }],
  [{ labels: labelsOf('old') }, { takeFrom: ['home/old'] }],
])('an object with %j is adopted with %j', async (metadata, options) => {
  const app = new App();
  await app.create(inHome(configMap('conf'), metadata));
  expect(await app.decide(conf, { options })).toMatchObject({ refusal: '', actions: { conf: 'adopt' } });
});

test('the consent to adopt ends with the run that had it', async () => {
  const app = new App();
  await app.create(inHome(configMap('conf')));
  await app.deploy([{ ...conf[0], approval: true }], { options: { adopt: true }, atApproval: () => 'cancelled' });
  expect((await app.decide(conf)).refusal).toMatch(/--adopt/);
});

test.each([
  ['a rollback past its adoption', [], undefined, { verb: 'rollback' }, /given back/],
  ['a deploy, if the adoption never succeeded', [failing], other, {}, /given back/],
  ['a destroy, if the adoption never succeeded', [failing], undefined, { verb: 'destroy' }, /given back/],
  ['a deploy, once the adoption has succeeded', [], other, {}, /^deleted$/],
])('what becomes of an adopted object in %s', async (_, more, steps, request, fate) => {
  const app = new App();
  await app.deploy(other);
  await app.create(inHome(configMap('conf')));
  await app.deploy([...other, ...conf, ...more], { options: { adopt: true } });
  expect((await app.decide(steps, request)).pruned.conf).toMatch(fate);
});

test.each([
  ['deploy', conf],
  ['rollback', undefined],
  ['destroy', undefined],
])('after a restore, a %s is refused until it is told to adopt', async (verb, steps) => {
  const app = new App();
  await app.deploy(conf);
  await app.deploy([...conf, ...other]);
  await app.restore([app.find('conf'), app.find('other')]);
  expect((await app.decide(steps, { verb })).refusal).toMatch(/restored from a backup.*--adopt/);
  expect(await app.decide(steps, { verb, options: { adopt: true } })).toMatchObject({
    refusal: '',
    pruned: { other: 'deleted' },
  });
});

test('one copy among originals is named and kept, even with --adopt', async () => {
  const app = new App();
  await app.deploy([...conf, ...other]);
  await app.restore([app.find('other')]);
  expect((await app.decide(conf, { options: { adopt: true } })).warned).toMatch(/other is kept: .*another UID/);
});

test('an adopted password outlasts a destroy', async () => {
  const app = new App();
  const steps = [step('db', [secret('db', { password: { generate: {} } })])];
  await app.create(
    inHome({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, data: { password: btoa('theirs') } }),
  );
  await app.deploy(steps, { options: { adopt: true } });
  await app.run('destroy', 'app');
  expect(app.find('db')).toBeUndefined();
  expect((await app.decide(steps)).manifests.db.data.password).toBe(btoa('theirs'));
});

test.each([
  ['new', true],
  ['old', false],
])('a workload that is adopted with %s configuration restarts: %s', async (value, restarts) => {
  const app = new App();
  const web = deployment('web', { container: { envFrom: [{ configMapRef: { name: 'conf' } }] } });
  await app.create(inHome(web));
  await app.create(inHome(configMap('conf', { value: 'old' })));
  await app.deploy([step('conf', [configMap('conf', { value })]), step('web', [web], { needs: ['conf'] })], {
    options: { adopt: true },
  });
  expect(app.find('web').spec.template.metadata.annotations !== undefined).toBe(restarts);
});

test('an object that cannot be read is neither forgotten nor counted as gone', async () => {
  const app = new App();
  const thing = (name) => step(name, [{ ...PARTS.thing('home'), metadata: { name } }]);
  await app.create(PARTS.definition('home'));
  await app.deploy([thing('conf'), thing('other')]);
  app.server.fault = ({ path }) => path.includes('/things/') && 503;
  const { actions, pruned, record } = await app.decide([thing('conf')]);
  expect([actions, pruned]).toEqual([{ conf: 'update' }, { other: 'deleted' }]);
  expect(record.objects['Thing.home.example.com/home/conf'].uid).toBe(app.find('conf').metadata.uid);
});

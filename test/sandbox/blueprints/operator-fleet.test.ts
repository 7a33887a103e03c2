import { expect, test } from '@jest/globals';
import { client, failureOf, get, list, setPodRules } from '../../support/index.js';
import { isDeleted, isReady, releaseOf, timeline } from './support.js';

test('an unused version goes only once the desired ones are ready, and shared objects stay', async () => {
  const { namespace, resource } = releaseOf('operator-fleet/stackrox.yaml');
  const deploy = (images, options?) =>
    client.deploy(
      resource((spec) => (spec.images = images)),
      options,
    );
  const running = async () =>
    (await list('Deployment', namespace)).map(({ spec }) => spec.template.spec.containers[0].image).sort();
  const account = async () =>
    (await get('ServiceAccount', namespace, 'rhacs-operator-controller-manager')).metadata.uid;
  const pinned = `registry:5000/op@sha256:${'ab'.repeat(32)}`;
  await setPodRules(namespace, [{ match: '^rhacs', image: ':broken$', fail: 'never-ready' }]);
  await deploy(['op:old', pinned]);
  const uid = await account();

  expect((await failureOf(deploy(['op:broken', pinned], { timeout: '2s' }))).name).toBe('StepFailed');
  expect(await running()).toEqual(['op:broken', 'op:old', pinned]);

  const seen = await timeline(namespace, ['Deployment']);
  await deploy(['op:new', pinned]);
  (await seen()).expectOrder([/-new-/, isReady], [/-(old|broken)-/, isDeleted]);
  expect(await running()).toEqual(['op:new', pinned]);
  expect(await account()).toBe(uid);
});

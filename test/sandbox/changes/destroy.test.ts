import { expect, test } from '@jest/globals';
import {
  claim,
  client,
  configMap,
  deployment,
  failureOf,
  get,
  job,
  kube,
  list,
  names,
  observe,
  plan,
  ref,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

test.concurrent(
  'deletes in reverse order, waits for the pods, runs onDestroy steps last, and keeps claims',
  async () => {
    const namespace = unique();
    const release = { name: 'app', namespace };
    await setPodRules(namespace, [{ match: '^web', stopAfter: '1s' }]);
    const input = plan(namespace, [
      step('db', [deployment('db'), claim('data')]),
      step('web', [deployment('web')], { needs: ['db'] }),
      step('wipe', [job('wipe')], { onDestroy: true }),
    ]);
    await client.deploy(input);
    const observer = await observe(namespace, ['Pod']);
    expect(await client.destroy(release)).toEqual({
      found: true,
      deleted: 2,
      kept: [`PersistentVolumeClaim ${namespace}/data`],
    });

    const touched = (await observer.events()).map(({ name }) => name.split('-')[0]);
    expect(touched.filter((name, index) => name !== touched[index - 1])).toEqual(['web', 'db', 'wipe']);
    expect([
      await names('Deployment', namespace),
      await names('Job', namespace),
      await list('Lease', namespace),
    ]).toEqual([[], [], []]);
    expect((await list('Secret', namespace)).map(({ metadata }) => metadata.name)).toEqual(['falsework.app']);
    expect((await failureOf(client.status(release))).name).toBe('NotFound');

    const { uid } = (await get('PersistentVolumeClaim', namespace, 'data')).metadata;
    await client.deploy(input);
    expect((await get('PersistentVolumeClaim', namespace, 'data')).metadata.uid).toBe(uid);
    expect(await client.destroy(release, { alsoDelete: ['claims'] })).toEqual({ found: true, deleted: 3, kept: [] });
  },
);

test.concurrent('names a finalizer that blocks, never strips it, and keeps its controller meanwhile', async () => {
  const namespace = unique();
  const release = { name: 'app', namespace };
  const held = configMap('held', {}, { finalizers: ['example.com/never'] });
  await client.deploy(
    plan(namespace, [
      step('controller', [deployment('controller')]),
      step('object', [held], { needs: ['controller'] }),
    ]),
  );
  const error = await failureOf(client.destroy(release, { timeout: '1s' }));
  expect(error.message).toMatch(/ConfigMap .*held: timed out.*finalizer example.com\/never/);
  expect(await names('Deployment', namespace)).toEqual(['controller']);

  await kube.patch(ref('ConfigMap', namespace, 'held'), 'merge', { metadata: { finalizers: null } });
  expect(await client.destroy(release)).toMatchObject({ found: true, deleted: 1 });
});

test.concurrent('deletes the namespace on request', async () => {
  const namespace = unique();
  await client.deploy(plan(namespace, [step('app', [claim('data')])]));
  expect((await client.destroy({ name: 'app', namespace }, { deleteNamespace: true })).kept).toEqual([]);
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

test.concurrent('without a record it deletes nothing, not even the namespace', async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  const labels = { 'falsework.dev/release': 'app', 'falsework.dev/release-namespace': namespace };
  await kube.create(configMap('lookalike', {}, { namespace, labels }));
  expect(await client.destroy({ name: 'app', namespace }, { deleteNamespace: true })).toEqual({
    notFound: expect.stringContaining(`${namespace}/app`),
    found: false,
    deleted: 0,
    kept: [],
  });
  expect(await names('ConfigMap', namespace)).toEqual(['lookalike']);
  expect((await get('Namespace', undefined, namespace)).status.phase).toBe('Active');
});

import { beforeAll, expect, test } from '@jest/globals';
import { PROVISIONER } from '../../../src/sandbox/nodes/provisioner.js';
import {
  client,
  eventually,
  failureOf,
  get,
  kube,
  list,
  ref,
  statefulSet,
  stepIn,
  unique,
} from '../../support/index.js';
import { claimTemplate, EVERY_GATE, system } from './support.js';

const growing = unique('growing');
beforeAll(() =>
  kube.create({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: growing },
    provisioner: PROVISIONER,
    allowVolumeExpansion: true,
  }),
);

/** Version N asks for N gibibytes. */
const sized =
  (storageClass, spec = {}) =>
  (version) => [
    statefulSet('db', {
      image: 'db:1',
      spec: { replicas: 3, volumeClaimTemplates: [claimTemplate(`${version}Gi`, storageClass)], ...spec },
    }),
  ];
const storageOf = ({ spec }) => spec.resources.requests.storage;
const uidsIn = async (namespace) =>
  (await Promise.all(['Pod', 'PersistentVolumeClaim'].map((kind) => list(kind, namespace))))
    .flat()
    .map(({ metadata }) => metadata.uid);
async function sizesIn(namespace) {
  const [set, claims] = [await get('StatefulSet', namespace, 'db'), await list('PersistentVolumeClaim', namespace)];
  return [...set.spec.volumeClaimTemplates, ...claims].map(storageOf);
}

test.concurrent.each([
  ['with members', EVERY_GATE, {}],
  ['without', null, {}],
  ['that go with their StatefulSet', null, { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } }],
])('claims %s grow in place, restart no pod, and keep their size in a rollback', async (_, members, spec) => {
  const { namespace, release, planOf, story } = await system({ objects: sized(growing, spec), members });
  const [uids, before] = [await uidsIn(namespace), await get('StatefulSet', namespace, 'db')];
  const { changes } = (await client.diff(planOf(2))).steps[0];
  expect(changes.map(({ action, note }) => [action, note])).toEqual([
    ...Array(3).fill(['update', 'grows to 2Gi']),
    ['update', undefined],
  ]);
  expect(changes[3].diff).toMatch(/- +storage: 1Gi\n\+ +storage: 2Gi/);

  await client.deploy(planOf(2));
  expect(await sizesIn(namespace)).toEqual(Array(4).fill('2Gi'));
  expect(await client.deploy(planOf(2))).toMatchObject({ changed: false });
  expect((await client.rollback(release)).warnings).toMatchObject([
    { message: expect.stringContaining('keeps its size') },
  ]);
  expect(await sizesIn(namespace)).toEqual(Array(4).fill('2Gi'));
  expect([await uidsIn(namespace), await story()]).toEqual([uids, []]);

  const after = await get('StatefulSet', namespace, 'db');
  const managersOf = ({ metadata }) =>
    metadata.managedFields.map(({ manager, operation }) => `${manager} ${operation}`).sort();
  expect(managersOf(after)).toEqual(managersOf(before));
  expect({ ...after.spec, volumeClaimTemplates: [] }).toEqual({ ...before.spec, volumeClaimTemplates: [] });
  expect(await client.status(release)).toMatchObject({ ready: true, drift: [] });
});

test.concurrent('a class that cannot expand is refused before any write', async () => {
  const { namespace, release, planOf } = await system({ objects: sized('standard') });
  expect(await failureOf(client.deploy(planOf(2)))).toMatchObject({
    name: 'InvalidInput',
    message: expect.stringContaining(
      'data-db-0 cannot grow to 2Gi: its StorageClass "standard" does not have allowVolumeExpansion',
    ),
  });
  expect([await sizesIn(namespace), await client.history(release)]).toMatchObject([
    Array(4).fill('1Gi'),
    [{ number: 1 }],
  ]);
});

test.concurrent('a run that ends while the StatefulSet is away loses no pod, and the next brings it back', async () => {
  const { namespace, planOf, story } = await system({ objects: sized(growing) });
  const uids = await uidsIn(namespace);
  const finalizers = (all) =>
    kube.patch(
      ref('StatefulSet', namespace, 'db'),
      'merge',
      { metadata: { finalizers: all } },
      { fieldManager: 'test' },
    );
  await finalizers(['example.com/slow']);
  const run = await client.startDeploy(planOf(2));
  await stepIn(run, 'db', 'running', /letting go of its pods/);
  await run.cancel();
  await failureOf(run.result());
  await eventually(async () =>
    expect((await get('StatefulSet', namespace, 'db')).metadata.finalizers).toEqual(['example.com/slow']),
  );
  await finalizers(null);
  await client.deploy(planOf(2));
  expect([await sizesIn(namespace), await uidsIn(namespace), await story()]).toEqual([Array(4).fill('2Gi'), uids, []]);
});

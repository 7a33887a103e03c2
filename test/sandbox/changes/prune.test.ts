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
  names,
  observe,
  plan,
  ref,
  setPodRules,
  statefulSet,
  step,
  stepIn,
  unique,
} from '../../support/index.js';

const deletions = async (observer) =>
  (await observer.events()).filter(({ type }) => type === 'DELETED').map(({ name }) => name);

test.concurrent('prunes only once all else is ready, in reverse order, with what a failed deploy left', async () => {
  const namespace = unique();
  await client.deploy(
    plan(namespace, [
      step('db', [deployment('db')]),
      step('web', [deployment('web'), configMap('web-conf')], { needs: ['db'] }),
    ]),
  );
  const observer = await observe(namespace, ['Deployment', 'ConfigMap', 'Job']);
  await failureOf(client.deploy(plan(namespace, [step('broken', [job('broken', { sim: { fail: 'exit' } })])])));
  expect(await deletions(observer)).toEqual([]);

  await setPodRules(namespace, [{ match: '^next', hold: true }]);
  const run = await client.startDeploy(plan(namespace, [step('next', [deployment('next')])]));
  await stepIn(run, 'next', 'running', /ready/);
  expect(await deletions(observer)).toEqual([]);
  await setPodRules(namespace, []);
  await run.result();
  const gone = await deletions(observer);
  expect(gone.filter((name) => name !== 'broken')).toEqual(['web', 'web-conf', 'db']);
  expect(gone).toContain('broken');
});

test.concurrent('keeps claims, namespaces, CRDs and annotated objects, until told otherwise', async () => {
  const [namespace, handMade] = [unique(), unique()];
  await setPodRules(handMade, []);
  const group = `${namespace}.example.com`;
  const definition = {
    ...ref('CustomResourceDefinition', undefined),
    metadata: { name: `things.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Thing', plural: 'things' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  };
  const db = statefulSet('db', { spec: { volumeClaimTemplates: [claim('data')] } });
  const annotated = configMap('annotated', {}, { annotations: { 'falsework.dev/keep': 'true' } });
  const held = [
    claim('own'),
    db,
    definition,
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: handMade } },
    annotated,
  ];
  await client.deploy(plan(namespace, [step('app', [configMap('stays'), ...held])]));

  const rest = plan(namespace, [step('app', [configMap('stays')])]);
  expect((await client.deploy(rest)).kept.toSorted()).toEqual([
    `ConfigMap ${namespace}/annotated`,
    `CustomResourceDefinition things.${group}`,
    `Namespace ${handMade}`,
    `PersistentVolumeClaim ${namespace}/data-db-0`,
    `PersistentVolumeClaim ${namespace}/own`,
  ]);
  expect(await names('StatefulSet', namespace)).toEqual([]);
  expect(await client.deploy(rest)).toMatchObject({ changed: false });

  await client.deploy(rest, { alsoDelete: ['claims', 'crds'] });
  expect(await names('PersistentVolumeClaim', namespace)).toEqual([]);
  expect(await get('CustomResourceDefinition', undefined, definition.metadata.name)).toBeUndefined();
  expect((await get('Namespace', undefined, handMade)).status.phase).toBe('Active');
  expect(await names('ConfigMap', namespace)).toEqual(['annotated', 'stays']);
});

test.concurrent('an empty input deletes nothing, and deleting most of a release must be confirmed', async () => {
  const namespace = unique();
  const maps = (length) =>
    plan(namespace, [
      step(
        'all',
        Array.from({ length }, (_, index) => configMap(`map-${index}`)),
      ),
    ]);
  await client.deploy(maps(10));
  expect((await failureOf(client.deploy(plan(namespace, [])))).message).toContain('no steps');
  expect((await failureOf(client.deploy(maps(0)))).message).toContain('the step is empty');
  expect((await failureOf(client.deploy(maps(1)))).message).toContain("would delete 9 of the release's 10 objects");
  expect(await names('ConfigMap', namespace)).toHaveLength(10);
  await client.deploy(maps(1), { allowMassPrune: true });
  expect(await names('ConfigMap', namespace)).toEqual(['map-0']);
});

test.concurrent('a listing that fails deletes nothing', async () => {
  const namespace = unique();
  const maps = Array.from({ length: 12 }, (_, index) => configMap(`map-${index}`));
  await client.deploy(plan(namespace, [step('all', [...maps, deployment('old')])]));
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'blind', namespace } };
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'create', 'update', 'patch', 'delete'] }];
  await kube.create({ ...rbac, kind: 'Role', rules });
  await kube.create({
    ...rbac,
    kind: 'RoleBinding',
    roleRef: { kind: 'Role', name: 'blind' },
    subjects: [{ kind: 'ServiceAccount', name: 'blind' }],
  });
  const error = await failureOf(client.deploy(plan(namespace, [step('all', maps)]), { serviceAccount: 'blind' }));
  expect(error.message).toMatch(/cannot (list|get) resource/);
  expect(await names('Deployment', namespace)).toEqual(['old']);
});

test.concurrent('guards in the Plan hold against later Plans that lack them', async () => {
  const namespace = unique();
  const fixed = (value) => ({ fixed: [{ name: 'members', value, reason: 'the quorum would be lost' }] });
  await client.deploy(plan(namespace, [step('db', [configMap('db')], { protect: true })], fixed('a,b,c')));
  const error = await failureOf(client.deploy(plan(namespace, [step('other', [configMap('other')])], fixed('a,b'))));
  expect(error.problems.map(({ message }) => message)).toEqual([
    expect.stringContaining('the quorum would be lost'),
    expect.stringContaining('is protected'),
  ]);
  await client.deploy(plan(namespace, [step('db', [configMap('db')])], fixed('a,b')), { unfix: ['members'] });
  expect((await failureOf(client.rollback({ name: 'app', namespace }))).message).toContain(
    'cannot change from "a,b" to "a,b,c"',
  );
});

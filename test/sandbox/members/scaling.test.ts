import { expect, test } from '@jest/globals';
import { finalize } from '../../../src/engine/finalize.js';
import { ReleaseAccess } from '../../../src/engine/release-access.js';
import {
  cli,
  client,
  deployment,
  eventually,
  failureOf,
  fileWith,
  get,
  kube,
  names,
  plan,
  ref,
  statefulSet,
  step,
  temporal,
  unique,
} from '../../support/index.js';
import { claimTemplate, EVERY_GATE, gate, system, waitsFor } from './support.js';

const WITH_CLAIMS = { spec: { volumeClaimTemplates: [claimTemplate('1Gi')] } };
const additionOf = (name) => [`beforeAdd ${name} in a peer`, `recovered ${name}`];
const removalOf = (name) => [`beforeRemove ${name} in a peer`, `mayRemove ${name}`, `stop ${name}`];
const replicasIn = async (namespace) => (await get('StatefulSet', namespace, 'db')).spec.replicas;

test.concurrent(
  'members are added and removed one at a time, and none starts on a leftover claim unasked',
  async () => {
    const { namespace, release, planOf, story } = await system(WITH_CLAIMS);
    await client.deploy(planOf(1, 5));
    expect(await story()).toEqual(['db-3', 'db-4'].flatMap(additionOf));
    expect((await client.diff(planOf(1, 3))).steps[0].changes[0].note).toBe('removes members db-4, db-3');
    await client.deploy(planOf(1, 3));
    expect(await story()).toEqual(['db-4', 'db-3'].flatMap(removalOf));
    const { uid } = (await get('PersistentVolumeClaim', namespace, 'data-db-3')).metadata;

    for (const again of [() => client.deploy(planOf(1, 4)), () => client.rollback(release)])
      expect(await failureOf(again())).toMatchObject({
        name: 'InvalidInput',
        message: expect.stringMatching(/data-db-3.*--delete claims/),
      });
    const consent = { alsoDelete: ['claims'] };
    expect((await client.diff(planOf(1, 4), consent)).steps[0].changes[0]).toMatchObject({
      action: 'delete',
      object: `PersistentVolumeClaim ${namespace}/data-db-3`,
    });
    await client.deploy(planOf(1, 4), consent);
    expect((await get('PersistentVolumeClaim', namespace, 'data-db-3')).metadata.uid).not.toBe(uid);
    expect(await names('PersistentVolumeClaim', namespace)).toHaveLength(5);
  },
);

test.concurrent('members that someone has scaled away are down, and come back on their data', async () => {
  const { namespace, planOf, story } = await system(WITH_CLAIMS);
  await kube.patch(
    ref('StatefulSet', namespace, 'db'),
    'merge',
    { spec: { replicas: 0 } },
    { fieldManager: 'kubectl' },
  );
  await eventually(async () => expect(await names('Pod', namespace)).toEqual([]));
  await story();
  await client.deploy(planOf(1));
  expect([await story(), await replicasIn(namespace)]).toEqual([[], 3]);
});

test.concurrent.each(['cancelled', 'terminated', 'timed out'])(
  'a drain that is %s is taken back, and the run says how it left the system',
  async (how) => {
    const { namespace, release, planOf, tell, story } = await system({
      more: how === 'timed out' ? { timeout: '10s' } : {},
    });
    await tell({ refused: ['mayRemove db-1'] });
    const run = await client.startDeploy(planOf(1, 1));
    await waitsFor(run, /db-1.*mayRemove does not pass/);
    if (how === 'cancelled') await run.cancel();
    if (how === 'terminated') await temporal.workflow.getHandle(run.info.workflowId).terminate();
    await failureOf(run.result());
    const { message } = await temporal.workflow.getHandle(`janitor-${run.info.runId}`).result();
    expect(how === 'terminated' ? message : JSON.stringify((await run.progress()).warnings)).toContain(
      'step db has finished 1 of the 2 members',
    );
    expect(await story()).toEqual([...removalOf('db-2'), ...removalOf('db-1').slice(0, 2), 'cancelRemove db-1']);
    expect(await client.status(release)).toMatchObject({ rolledOut: false, drift: [] });

    await tell();
    await client.deploy(planOf(1, 1));
    expect([await story(), await replicasIn(namespace)]).toEqual([removalOf('db-1'), 1]);
  },
);

test.concurrent('an activity that outlives its run removes no member whose drain is being taken back', async () => {
  const { namespace, release, planOf, tell, story } = await system();
  await tell({ refused: ['mayRemove', 'cancelRemove'] });
  const run = await client.startDeploy(planOf(1, 2));
  await waitsFor(run, /mayRemove does not pass/);

  // The workflow stays open, so its activity cannot learn of the end from Temporal.
  const end = { release, runId: run.info.runId, outcome: 'interrupted' } as const;
  const cleanup = finalize(new ReleaseAccess(kube, { release }), end);
  await eventually(async () => expect(await story()).toContain('cancelRemove db-2'));
  await tell({ refused: ['cancelRemove'] });
  await cleanup;
  expect(await failureOf(run.result())).toMatchObject({ name: 'Superseded' });
  expect(await replicasIn(namespace)).toBe(3);
});

test.concurrent('a drain that could not be taken back is taken back by the next run', async () => {
  const { release, planOf, tell, story } = await system();
  await tell({ refused: ['mayRemove', 'cancelRemove'] });
  const run = await client.startDeploy(planOf(1, 2));
  await waitsFor(run, /mayRemove does not pass/);
  await run.cancel();
  await failureOf(run.result());
  expect((await run.progress()).warnings[0].message).toContain('a member is still drained');
  await Promise.all([story(), tell()]);
  await client.rollback(release);
  expect(await story()).toEqual(['cancelRemove db-2']);
});

test.concurrent('an automatic rollback keeps the smaller size, and restores the rest', async () => {
  const { namespace, release, planOf, tell, versions } = await system({ ...WITH_CLAIMS, more: { grace: '0s' } });
  await tell({ rules: [{ match: '', image: ':2$', fail: 'crash' }] });
  const { failure } = await failureOf(client.deploy(planOf(2, 2), { rollbackOnFailure: true }));
  expect(failure.rollback).toMatch(/^Rolled back[^]*keeps its 2 replicas, since a return to 3 takes --delete claims/);
  expect([await versions(), await names('PersistentVolumeClaim', namespace)]).toEqual([
    [1, 1],
    ['data-db-0', 'data-db-1', 'data-db-2'],
  ]);
  expect(await client.status(release)).toMatchObject({ ready: true, drift: [] });
});

test.concurrent('a Deployment that joins or leaves the step is a member that is added or removed', async () => {
  const objects = (_, replicas) =>
    ['a', 'b', 'c', 'd'].slice(0, replicas).map((name) => deployment(name, { image: 'db:1' }));
  const { namespace, planOf, story } = await system({ objects });
  const told = async () => (await story()).map((line) => line.replace(' in a peer', ''));
  await client.deploy(planOf(1, 4));
  expect(await told()).toEqual(['beforeAdd d', 'recovered d']);
  await client.deploy(planOf(1, 3));
  expect(await told()).toEqual(['beforeRemove d', 'mayRemove d', 'stop d']);
  expect(await names('Deployment', namespace)).toEqual(['a', 'b', 'c']);
});

test.concurrent('an autoscaler keeps the replicas, and is refused where it would go round a gate', async () => {
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db' };
  const autoscaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'db' },
    spec: { scaleTargetRef, minReplicas: 4, maxReplicas: 4 },
  };
  const { namespace, planOf, versions } = await system({ members: { mayStop: gate('mayStop') } });
  await kube.create({ ...autoscaler, metadata: { name: 'db', namespace } });
  await eventually(async () => expect(await versions()).toHaveLength(4));
  await client.deploy(planOf(2));
  expect(await versions()).toEqual([2, 2, 2, 2]);
  expect((await failureOf(client.deploy(planOf(2, 3, { members: EVERY_GATE })))).message).toContain(
    'an autoscaler would add and remove members',
  );
});

test.concurrent.each([
  [
    'has no members',
    [deployment('web', { spec: { replicas: 2 } })],
    {},
    /plan.yaml:\d+:\d+: spec.steps\[0\].members: the step has no members/,
  ],
  [
    'names no container',
    [statefulSet('db')],
    { mayStop: gate('a', { container: 'mian' }) },
    /members.mayStop.container: .*did you mean "main"/,
  ],
  ['has too many', [statefulSet('db', { spec: { replicas: 1e9 } })], {}, /may have 2000 members/],
])('a step that %s is refused with its place', async (_, objects, members, message) => {
  const namespace = unique();
  expect(await cli(['deploy', fileWith(plan(namespace, [step('db', objects, { members })]))])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
});

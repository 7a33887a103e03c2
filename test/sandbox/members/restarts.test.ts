import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  clientOf,
  configMap,
  deployment,
  eventually,
  failureOf,
  get,
  kube,
  launchWorker,
  ref,
  secret,
  statefulSet,
  unprobedDeployment,
} from '../../support/index.js';
import { EVERY_GATE, gate, system, waitsFor } from './support.js';

const restartOf = (name) => [`mayStop ${name}`, `beforeStop ${name}`, `stop ${name}`, `recovered ${name}`];
const CRASHES = { match: '', image: ':2$', fail: 'crash', logs: 'cannot read the log' };

test.concurrent(
  'an update takes one member at a time through its gates, the leader last, and so does its rollback',
  async () => {
    const { release, planOf, story, versions } = await system();
    expect(await story()).toEqual([]);
    expect((await client.diff(planOf(2))).steps[0].changes).toMatchObject([
      { action: 'update', note: 'restarts members db-0, db-1, db-2' },
    ]);
    const result = await client.deploy(planOf(2));
    expect(result).toEqual({ revision: 2, changed: true, outputs: {} });
    expect(await story()).toEqual(['db-2', 'db-0', 'db-1'].flatMap(restartOf));
    expect(await client.deploy(planOf(2))).toMatchObject({ changed: false });
    await client.rollback(release);
    expect(await story()).toEqual(['db-2', 'db-0', 'db-1'].flatMap(restartOf));
    expect(await versions()).toEqual([1, 1, 1]);
    expect(await client.status(release)).toMatchObject({ ready: true, rolledOut: true, drift: [] });
  },
);

test.concurrent(
  'a gate holds the roll and is quoted, the leader is asked again, and no answer is not a no',
  async () => {
    const { namespace, planOf, tell, stops, versions } = await system();
    await tell({ refused: ['mayStop db-0'] });
    const run = await client.startDeploy(planOf(2));
    await waitsFor(run, 'member db-0 (1 of 3 done): mayStop does not pass: not now (exit status 1)');
    await eventually(async () =>
      expect((await cli(['status', 'app', '-n', namespace])).stdout).toContain(
        'at member db-0: mayStop does not pass: not now',
      ),
    );
    await tell({ refused: ['mayStop db-0', { match: '^isLeader', exitCode: 127, output: 'no such command' }] });
    await waitsFor(run, /isLeader gives no answer: no such command/);
    expect(await versions()).toEqual([1, 1, 2]);
    await tell({ leads: 'db-0' });
    await run.result();
    expect(await stops()).toEqual(['db-2', 'db-1', 'db-0']);
  },
);

test.concurrent('members that are down go first, with no gate', async () => {
  const { namespace, planOf, tell, story } = await system();
  await tell({ rules: [{ match: '^db-1', image: ':1$', hold: true }] });
  await kube.delete(ref('Pod', namespace, 'db-1'));
  await eventually(async () =>
    expect((await get('Pod', namespace, 'db-1')).status.containerStatuses[0].ready).toBe(false),
  );
  await story();
  await client.deploy(planOf(2));
  expect(await story()).toEqual(['stop db-1', 'recovered db-1', ...['db-2', 'db-0'].flatMap(restartOf)]);
});

test.concurrent('a member that does not recover halts the roll, and a rollback restarts only that one', async () => {
  const { release, planOf, tell, stops, versions } = await system({ more: { grace: '0s' } });
  await tell({ rules: [CRASHES] });
  const { failure } = await failureOf(client.deploy(planOf(2)));
  expect(failure).toMatchObject({
    object: 'member db-2 (0 of 3 done)',
    cause: expect.stringContaining('crash looping'),
    logs: ['cannot read the log'],
  });
  expect(await versions()).toEqual([1, 1, 2]);
  expect((await client.status(release)).notRolledOut).toEqual([
    expect.stringContaining('step db has finished 0 of the 3 members'),
  ]);
  await client.rollback(release);
  expect([await stops(), await versions()]).toEqual([
    ['db-2', 'db-2'],
    [1, 1, 1],
  ]);
});

test.concurrent(
  'a timeout is for each member, and the next deploy goes on from the one that had not recovered',
  async () => {
    const { planOf, tell, story, versions } = await system({ more: { timeout: '24s' } });
    await tell({ refused: ['recovered db-0'], rules: [{ match: '', image: ':2$', readyAfter: '13s' }] });
    expect((await failureOf(client.deploy(planOf(2)))).message).toMatch(
      /member db-0 \(1 of 3 done\): timed out after 24s: recovered does not pass: not now/,
    );
    expect(await versions()).toEqual([2, 1, 2]);
    expect((await client.diff(planOf(2))).steps[0].changes[0].note).toBe(
      'an earlier change has not reached every member; restarts member db-1',
    );
    await Promise.all([story(), tell()]);
    await client.deploy(planOf(2));
    expect(await story()).toEqual(['recovered db-0', ...restartOf('db-1')]);
  },
);

test.concurrent('a bad version that shuts the gates is rolled back with --skip-gates', async () => {
  const { namespace, release, planOf, tell, stops, versions } = await system();
  await client.deploy(planOf(2));
  await Promise.all([stops(), tell({ refused: ['mayStop', 'recovered', 'beforeStop'] })]);
  const { code, stderr } = await cli(['rollback', 'app', '-n', namespace, '--skip-gates', 'v2 lies']);
  expect({ code, stderr }).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('beforeStop did not pass for member db-2'),
  });
  expect([await stops(), await versions()]).toEqual([
    ['db-2', 'db-0', 'db-1'],
    [1, 1, 1],
  ]);
  expect((await client.history(release)).at(-1).skippedGates).toBe('v2 lies');
});

test.concurrent(
  'a pod that is evicted midway returns on the new version, and must recover before another stops',
  async () => {
    const { namespace, planOf, tell, stops, versions } = await system();
    await tell({ refused: ['mayStop'] });
    const run = await client.startDeploy(planOf(2));
    await waitsFor(run, /mayStop does not pass/);
    await tell({ refused: ['mayStop', 'recovered db-0'] });
    await kube.delete(ref('Pod', namespace, 'db-0'));
    await waitsFor(run, /db-0.*recovered does not pass/);
    await tell({ refused: ['recovered db-0'] });
    expect(await versions()).toEqual([2, 1, 1]);
    await tell();
    await run.result();
    expect(await stops()).toEqual(['db-0', 'db-2', 'db-1']);
  },
);

test.concurrent('a member that goes down midway halts the roll, and is not restarted', async () => {
  const objects = (version) => ['a', 'b', 'c'].map((name) => deployment(name, { image: `db:${version}` }));
  const { namespace, planOf, tell, stops } = await system({ objects, leader: 'a' });
  await tell({ refused: ['mayStop c'] });
  const run = await client.startDeploy(planOf(2));
  await waitsFor(run, /member c .*mayStop/);
  const [pod] = await kube.list({ ...ref('Pod', namespace), labelSelector: 'app=a' });
  const hold = (value) =>
    kube.patch(ref('Pod', namespace, pod.metadata.name), 'merge', {
      metadata: { annotations: { 'sandbox.falsework.dev/hold': value } },
    });
  await hold('true');
  await waitsFor(run, /no other member may stop while these are down: a/);
  await tell();
  expect(await stops()).toEqual(['b']);
  await hold(null);
  await run.result();
  expect(await stops()).toEqual(['c', 'a']);
});

test.concurrent(
  'a group restarts together, by a label of the workload or else of the node, and within its budget',
  async () => {
    const objects = (version) =>
      ['a', 'b', 'c', 'd'].map((name, at) =>
        deployment(name, { image: `db:${version}`, metadata: { labels: { zone: `z${at % 2}` } } }),
      );
    const zones = await system({
      objects,
      leader: 'a',
      members: { groupBy: 'zone', isLeader: gate('isLeader'), recovered: gate('recovered') },
    });
    await client.deploy(zones.planOf(2));
    const rounds = (await zones.story()).map((line) =>
      line.replace(/[ac]( in a peer)?$/, '0').replace(/[bd]( in a peer)?$/, '1'),
    );
    expect(rounds.filter((line, at) => line !== rounds[at - 1])).toEqual([
      'stop 1',
      'recovered 1',
      'stop 0',
      'recovered 0',
    ]);

    const { namespace, planOf, story } = await system({
      members: { groupBy: 'kubernetes.io/os', recovered: gate('recovered') },
      spec: { podManagementPolicy: 'Parallel' },
    });
    const verbs = async () => (await story()).map((line) => line.split(' ')[0]).join(' ');
    await client.deploy(planOf(2));
    expect(await verbs()).toBe('stop stop stop recovered recovered recovered');
    const budget = (maxUnavailable) =>
      kube.apply({
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata: { name: 'db', namespace },
        spec: { maxUnavailable, selector: { matchLabels: { app: 'db' } } },
      });
    await budget(0);
    const run = await client.startDeploy(planOf(3));
    await waitsFor(run, `PodDisruptionBudget ${namespace}/db allows no disruption`);
    await budget(1);
    await run.result();
    expect(await verbs()).toBe('stop recovered stop recovered stop recovered');
  },
);

test.concurrent(
  'configuration and the command restart take the same way, and a restart changes nothing else',
  async () => {
    const container = { envFrom: [{ configMapRef: { name: 'conf' } }] };
    const objects = (version) => [
      configMap('conf', { version: `${version}` }),
      statefulSet('db', { image: 'db:1', container, spec: { replicas: 3 } }),
    ];
    const { namespace, release, planOf, story, stops } = await system({ objects });
    await client.deploy(planOf(2));
    expect(await stops()).toEqual(['db-2', 'db-0', 'db-1']);
    expect(await cli(['restart', 'app', 'db', '-n', namespace])).toMatchObject({ code: 0 });
    expect(await story()).toEqual(['db-2', 'db-0', 'db-1'].flatMap(restartOf));
    expect((await cli(['history', 'app', '-n', namespace])).stdout).toContain('succeeded (restart of db)');
    expect(await client.deploy(planOf(2))).toMatchObject({ revision: 3, changed: false });

    await kube.patch(
      ref('ConfigMap', namespace, 'conf'),
      'merge',
      { data: { version: 'hotfix' } },
      { fieldManager: 'kubectl' },
    );
    expect((await failureOf(client.restart(release, { steps: ['db'] }))).message).toContain(
      `ConfigMap ${namespace}/conf would change`,
    );
    expect((await failureOf(client.restart(release, { steps: ['bd'] }))).message).toContain('no step is named "bd"');
    expect(await stops()).toEqual([]);
  },
);

test.concurrent('a StatefulSet gets its own strategy back, and taking up members restarts nothing', async () => {
  const own = { type: 'RollingUpdate', rollingUpdate: { partition: 0 } };
  const { namespace, release, planOf, story, stops } = await system({ members: null });
  const strategy = async () => (await get('StatefulSet', namespace, 'db')).spec.updateStrategy;
  await client.deploy(planOf(1, 3, { members: EVERY_GATE }));
  expect([await strategy(), await stops()]).toEqual([{ type: 'OnDelete' }, []]);
  await client.deploy(planOf(1));
  expect([await strategy(), await stops()]).toEqual([own, []]);

  await client.deploy(planOf(2, 3, { members: EVERY_GATE }));
  await story();
  await client.rollback(release);
  expect([await story(), await strategy()]).toEqual([['db-2', 'db-0', 'db-1'].flatMap(restartOf), own]);
  await client.deploy(planOf(1, 3, { members: EVERY_GATE }));
  await client.destroy(release, { keepObjects: true });
  expect([await strategy(), await stops()]).toEqual([own, []]);
});

test.concurrent('a pod without a probe must keep running before the next stops', async () => {
  const objects = (version) => [
    {
      ...unprobedDeployment('db', { image: `db:${version}`, spec: { replicas: 2, serviceName: 'db' } }),
      kind: 'StatefulSet',
    },
  ];
  const { planOf } = await system({ objects, members: {} });
  const run = await client.startDeploy(planOf(2));
  await waitsFor(run, 'it has yet to stay ready for 5s');
  await run.result();
});

test.concurrent("a gate's output is masked, and Kubernetes rolls nothing while no worker runs", async () => {
  const container = { envFrom: [{ secretRef: { name: 'login' } }] };
  const objects = (version) => [
    secret('login', { password: 'open-sesame' }),
    statefulSet('db', { image: `db:${version}`, container, spec: { replicas: 3 } }),
  ];
  const { planOf, tell, stops, versions } = await system({ objects });
  await tell({ refused: [{ match: '^mayStop db-0', output: 'login with open-sesame failed' }] });
  const worker = await launchWorker();
  const run = await clientOf({ taskQueue: worker.taskQueue }).startDeploy(planOf(2));
  await waitsFor(run, 'login with *** failed');
  await worker.kill();
  await tell();
  expect(await versions()).toEqual([1, 1, 2]);
  await launchWorker({ taskQueue: worker.taskQueue });
  await run.result();
  expect(await stops()).toEqual(['db-2', 'db-0', 'db-1']);
});

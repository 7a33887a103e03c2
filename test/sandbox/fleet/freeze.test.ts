import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  configMap,
  eventually,
  failureOf,
  get,
  kube,
  plan,
  setPodRules,
  step,
  temporal,
  unique,
  writeFiles,
} from '../../support/index.js';
import { admit, apply, installOurs, launchOperator, reaches } from '../operator/support.js';
import { fleetWith } from './support.js';

const versioned = (namespace, version, metadata = {}) =>
  plan(namespace, [step('web', [configMap('web', { version }, metadata)])]);
const versionIn = async (namespace) => (await get('ConfigMap', namespace, 'web'))?.data.version;

test.concurrent(
  'a freeze refuses deploys and destroys at the worker, and lets rollbacks and repeats through',
  async () => {
    const namespace = unique();
    const release = { name: 'app', namespace };
    for (const version of ['1', '2']) await client.deploy(versioned(namespace, version));
    expect(await cli(['freeze', '-n', namespace, '--reason', 'an incident'])).toMatchObject({ code: 0 });

    expect(await failureOf(client.deploy(versioned(namespace, '3')))).toMatchObject({
      name: 'Frozen',
      freeze: { reason: 'an incident', by: 'admin' },
    });
    const byTemporal = temporal.workflow.execute('deploy', {
      workflowId: unique(),
      taskQueue: 'falsework',
      args: [versioned(namespace, '3')],
    });
    expect((await failureOf(byTemporal)).cause.message).toContain('is frozen by admin: an incident');
    expect((await failureOf(client.deploy(versioned(unique(), '3', { namespace, name: 'other' })))).name).toBe(
      'Frozen',
    );
    expect((await failureOf(client.destroy(release))).name).toBe('Frozen');
    expect((await client.diff(versioned(namespace, '3'))).warnings).toMatchObject([
      { message: expect.stringContaining('an incident') },
    ]);
    expect(await client.deploy(versioned(namespace, '2'))).toMatchObject({ changed: false });
    await client.rollback(release);
    expect(await versionIn(namespace)).toBe('1');

    await client.deploy(versioned(namespace, '4'), { breakFreeze: 'the fix' });
    expect((await cli(['history', 'app', '-n', namespace])).stdout).toContain('freeze broken: the fix');
    expect((await cli(['unfreeze', '-n', namespace])).stdout).toContain('Lifted');
    await client.deploy(versioned(namespace, '5'));
  },
);

test.concurrent('a freeze ends by itself, and a bad one is refused', async () => {
  const namespace = unique();
  expect((await failureOf(client.freeze({ namespace, reason: 'why' }))).message).toContain('There is no namespace');
  await setPodRules(namespace, []);
  for (const [until, why] of [
    ['tomorrow', 'must be a time'],
    ['2020-01-01', 'has passed'],
  ])
    expect((await failureOf(client.freeze({ namespace, reason: 'why', until }))).message).toContain(why);
  expect((await failureOf(client.freeze({ namespace, reason: ' ' }))).message).toContain('must give a reason');
  await client.freeze({ namespace, reason: 'why', until: '3s' });
  await eventually(() => client.deploy(versioned(namespace, '1')));
});

test.concurrent(
  'a Rollout waits for a freeze that came after it began, and so does a release in a new namespace',
  async () => {
    const { folder, resource, namespace, must, status, dataIn } = fleetWith({ eu: { approval: true } });
    const waits = (why, line = '--env prod') =>
      eventually(async () => expect((await status(line)).releases[0].waiting).toBe(why));
    await must('deploy web --env prod --detach');
    await waits('approval');
    await must('freeze --env prod --reason incident');
    await must('approve web --env prod');
    await waits('frozen');
    expect(await must('status web --env prod')).toMatch(
      /prod is frozen by admin: incident[^]*eu +pending +frozen by admin: incident/,
    );
    await must('deploy web --env dev');

    const late = {
      name: 'late',
      source: 'plan.json',
      environments: { dev: { enabled: false } },
      namespace: namespace('late'),
    };
    const targets = resource.spec.targets.slice(0, 2);
    const environments = [resource.spec.environments[0], { name: 'prod', targets: ['eu'] }];
    writeFiles(folder, {
      'late.yaml': { ...resource, spec: { targets, environments, releases: [...resource.spec.releases, late] } },
    });
    await must('deploy late --env prod --fleet late.yaml --detach');
    await waits('frozen', 'late --fleet late.yaml');
    expect([await dataIn('eu'), await dataIn('late')]).toEqual([undefined, undefined]);

    for (const file of ['fleet.yaml', 'late.yaml']) await must(`unfreeze --env prod --fleet ${file}`);
    await eventually(async () =>
      expect([await dataIn('us'), await dataIn('late')]).toMatchObject([{ text: 'one' }, { text: 'one' }]),
    );
  },
);

test.concurrent('the operator waits out a freeze, however often it is refused', async () => {
  const namespace = unique();
  await Promise.all([installOurs('Plan'), admit(namespace)]);
  await client.freeze({ namespace, reason: 'incident' });
  const operator = await launchOperator([namespace], ['--retry-after', '1s', '--interval', '1s']);
  const resource = versioned(namespace, '1');
  await eventually(() => apply(resource));
  const lastRun = async () =>
    JSON.parse(
      (await kube.get({ ...resource, name: 'app', namespace })).metadata.annotations['falsework.dev/last-run'],
    );
  await eventually(async () => expect((await lastRun()).failures).toBeGreaterThan(3));
  expect([(await lastRun()).fault.reason, await versionIn(namespace)]).toEqual(['Frozen', undefined]);
  await client.unfreeze({ namespace });
  await reaches(resource, 'Ready');
  await operator.kill();
});

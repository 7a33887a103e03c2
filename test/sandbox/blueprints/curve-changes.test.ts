import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { example } from '../../pure/blueprints/support.js';
import { RELEASES } from '../../released/releases.js';
import { client, eventually, failureOf, list, names, setPodRules, stepIn } from '../../support/index.js';
import { downAfterEach, isCreated, isDeleted, releaseOf, timeline } from './support.js';

const small = (spec) => {
  spec.storage.devices.length = 1;
  delete spec.snapShotClone;
  delete spec.monitor;
};
const secondDevice = (name) => (spec) => spec.storage.devices.push({ name });
const newImage = (spec) => (spec.curveVersion.image = 'curvebs:next');

async function formatJobs(namespace) {
  const jobs = (await list('Job', namespace)).filter(({ metadata }) => metadata.name.startsWith('prepare'));
  return Object.fromEntries(jobs.map(({ metadata }) => [metadata.name, metadata.uid]));
}

test.concurrent('an upgrade takes down one etcd member or one zone at a time, and formats nothing', async () => {
  const { namespace, resource } = releaseOf('curve/block.yaml', small);
  await client.deploy(resource());
  const formatted = await formatJobs(namespace);
  await setPodRules(namespace, [{ match: 'etcd|chunkserver', image: ':next$', readyAfter: '300ms' }]);
  const seen = await timeline(namespace, ['Deployment', 'Job']);
  await client.deploy(resource(newImage));

  const { events } = await seen();
  const outages = downAfterEach(events.filter(({ name }) => name !== 'curve-sync-config'));
  expect(new Set(outages.flat()).size).toBe(9);
  expect(outages.filter((down) => down.length > 1)).toEqual([]);
  expect(await formatJobs(namespace)).toEqual(formatted);
  const images = (await list('Deployment', namespace)).map(({ spec }) => spec.template.spec.containers[0].image);
  expect(images).toEqual(Array(9).fill('curvebs:next'));
});

test.concurrent.each(RELEASES)(
  'a cluster that release %s deployed upgrades one daemon at a time, and runs no Job again',
  async (release) => {
    // What that release compiled from the block example, with one device. Never regenerate it.
    const released = JSON.parse(readFileSync(`test/fixtures/curve-block-${release}.json`, 'utf8'));
    const { namespace } = released.metadata;
    await client.deploy(released);
    const formatted = await formatJobs(namespace);
    await setPodRules(namespace, [{ match: 'etcd|mds|chunkserver|snapshotclone', readyAfter: '300ms' }]);
    const seen = await timeline(namespace, ['Deployment', 'Job']);
    const today = example('curve/block.yaml', (spec) => (spec.storage.devices.length = 1));
    await client.deploy({ ...today, metadata: released.metadata });

    const { events } = await seen();
    const outages = downAfterEach(events.filter(({ name }) => !/sync|grafana|prometheus|exporter/.test(name)));
    const restarted = [...new Set(outages.flat())].map((name) => name.split('-')[1]);
    expect(restarted).toEqual(['etcd', 'mds', 'chunkserver', 'snapshotclone'].flatMap((role) => [role, role, role]));
    expect(outages.filter((down) => down.length > 1)).toEqual([]);
    expect(Object.keys(formatted)).toHaveLength(3);
    expect(await formatJobs(namespace)).toEqual(formatted);
    expect(events.filter(({ kind, name }) => kind === 'Job' && name !== 'curve-health')).toEqual([]);

    await setPodRules(namespace, [{ match: '^curve-health', fail: 'exit' }]);
    expect((await failureOf(client.rollback(released.metadata))).message).toContain('Step health failed');
  },
);

test.concurrent(
  'etcd members that never came up are mended together, since none is ready without a quorum',
  async () => {
    const { namespace, resource } = releaseOf('curve/file.yaml');
    await setPodRules(namespace, [{ match: 'etcd', fail: 'never-ready' }]);
    const first = await client.startDeploy(resource());
    await stepIn(first, 'etcd', 'running', /0 of 1/);
    const second = await client.startDeploy(resource(newImage), { ifBusy: 'supersede' });
    await eventually(async () => {
      const members = (await list('Deployment', namespace)).filter(({ metadata }) => metadata.name.includes('etcd'));
      expect(members.map(({ spec }) => spec.template.spec.containers[0].image)).toEqual(Array(3).fill('curvebs:next'));
    });
    await second.cancel();
    expect((await failureOf(second.result())).name).toBe('Stopped');
  },
);

test.concurrent('a change that would lose data is refused with its reason, in a rollback too', async () => {
  const { release, namespace, resource } = releaseOf('curve/block.yaml', small);
  await client.deploy(resource());
  const first = await formatJobs(namespace);
  const pods = await names('ReplicaSet', namespace);
  const { warnings } = await client.deploy(resource(secondDevice('/dev/vdd')));
  expect(await formatJobs(namespace)).toMatchObject(first);
  expect((await names('ReplicaSet', namespace)).filter((name) => !name.includes('vdd'))).toEqual(pods);
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/^adds 3 chunkservers .* stay empty/) }]);

  const seen = await timeline(namespace, ['Deployment', 'Job', 'ConfigMap']);
  const refusal = async (edit) => {
    const error = await failureOf(client.deploy(resource((spec) => (secondDevice('/dev/vdd')(spec), edit(spec)))));
    return `${error.name}: ${error.message}`;
  };
  const lostDevice = /^InvalidInput: .*\/dev\/vdd on node1 is formatted for the pool/s;
  expect(await refusal((spec) => spec.storage.devices.pop())).toMatch(lostDevice);
  expect(await refusal((spec) => spec.nodes.pop())).toMatch(/^InvalidInput: etcd-members cannot change/);
  expect(await refusal((spec) => spec.storage.nodes.reverse())).toMatch(/chunkserver-node1-vdc cannot change.*zone3/);
  expect(await refusal((spec) => (spec.hostDataDir = '/elsewhere'))).toMatch(/data-directory cannot change/);
  const oneNode = (spec) => (secondDevice('/dev/vde')(spec), (spec.storage.nodes = ['node1']));
  expect(await refusal(oneNode)).toMatch(/chunkserver-node2-vdc .* cannot be removed: the pool tool removes/);
  const { name, message } = await failureOf(client.rollback(release));
  expect(`${name}: ${message}`).toMatch(lostDevice);
  expect((await seen()).events).toEqual([]);
});

test.concurrent('no daemon restarts while Curve is unhealthy, unless the gate is skipped', async () => {
  const { release, namespace, resource } = releaseOf('curve/file.yaml');
  await setPodRules(namespace, [{ match: '^curve-health', fail: 'exit', logs: 'etcd does not answer' }]);
  await client.deploy(resource());
  const seen = await timeline(namespace, ['Deployment', 'ConfigMap']);
  expect((await failureOf(client.deploy(resource(newImage)))).message).toMatch(/health.*etcd does not answer/s);
  expect((await seen()).events.filter(({ name }) => name !== 'curve-sync-config')).toEqual([]);

  await client.deploy(resource(newImage), { skipGates: 'the fix' });
  expect((await failureOf(client.rollback(release))).message).toContain('etcd does not answer');
});

test.concurrent('a mistyped device that was never formatted can be corrected', async () => {
  const { namespace, resource } = releaseOf('curve/block.yaml', small);
  await setPodRules(namespace, [{ match: '^prepare.*-vdx-', fail: 'exit', logs: '/dev/vdx is not a block device' }]);
  const error = await failureOf(client.deploy(resource(secondDevice('/dev/vdx'))));
  expect(error.message).toContain('/dev/vdx is not a block device');
  const before = await formatJobs(namespace);

  await client.deploy(resource(secondDevice('/dev/vdd')));
  const after = await formatJobs(namespace);
  expect(Object.keys(after).map((name) => name.slice(-3))).toEqual(['vdc', 'vdd', 'vdc', 'vdd', 'vdc', 'vdd']);
  expect(after['prepare-chunkfile-node1-vdc']).toBe(before['prepare-chunkfile-node1-vdc']);
});

test.concurrent.each([
  ['only after every daemon has stopped', 'Confirm'],
  ['never without cleanupConfirm', undefined],
])('a destroy wipes the hosts %s', async (_, cleanupConfirm) => {
  const { release, namespace, resource } = releaseOf('curve/file.yaml');
  await setPodRules(namespace, [{ match: 'etcd-c', stopAfter: '1s' }]);
  const seen = await timeline(namespace, ['Pod', 'Job']);
  await client.deploy(resource((spec) => (spec.cleanupConfirm = cleanupConfirm)));
  await client.destroy(release);

  const { events, expectOrder } = await seen();
  const wipes = events.filter((event) => event.kind === 'Job' && event.name.includes('cleanup') && isCreated(event));
  expect(wipes).toHaveLength(cleanupConfirm ? 3 : 0);
  if (cleanupConfirm) expectOrder([/^Pod curve-/, isDeleted], [/^Job .*cleanup/, isCreated]);
  expect([...(await names('Deployment', namespace)), ...(await names('Job', namespace))]).toEqual([]);
});

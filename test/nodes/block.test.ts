import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { compile } from '../pure/blueprints/support.js';
import { eventually, failureOf, get, kube, names, observe, plan } from '../support/index.js';
import {
  answersLikeCurve,
  expectHaltedWhileHung,
  expectRefusedWhileHung,
  expectReplacedCleanly,
  health,
  openFileLimits,
} from './daemons.js';
import { GATEWAY, IMAGES } from './lab/layout.js';
import { ask, read, watchQuorum } from './quorum.js';
import { blockCluster, deploy, ETCD_GATEWAY, execIn, falsework, onEachNode, POD } from './support.js';
import { watchZones } from './zones.js';

const namespace = 'block';
const members = onEachNode(2379);
const [S3_PORT, CLOSED_PORT] = [9000, 9001];
const s3Keys = { ak: 'access', sk: 'not-a-real-key', bucketName: 'snapshots' };

const s3 = createServer((_, response) => response.end('{}'));
beforeAll(() => once(s3.listen(S3_PORT, GATEWAY), 'listening'));
afterAll(() => s3.close());

const cluster = (image, s3Port = S3_PORT) =>
  blockCluster(namespace, {
    curveVersion: { image },
    etcd: { config: ETCD_GATEWAY },
    snapShotClone: { enable: true, s3Config: { ...s3Keys, nosAddress: `${GATEWAY}:${s3Port}` } },
    logrotate: { enable: false },
  });

const pods = (labelSelector) => kube.list({ ...POD, namespace, labelSelector });
const uids = async (labelSelector) => (await pods(labelSelector)).map(({ metadata }) => metadata.uid).sort();
const releases = () => Promise.all(onEachNode(7700).map(async (mds) => (await ask(mds, '/')).release));
const inChunkserver = async (script) => {
  const { stdout, stderr } = await execIn(namespace, 'chunkserver=node1-lab0', ['bash', '-c', script]);
  return stderr || stdout;
};

describe('a block cluster', () => {
  test('fails its deploy while no leader of snapshotclone can reach S3', async () => {
    const nodes = await kube.list({ apiVersion: 'v1', kind: 'Node' });
    const { steps, fixed } = compile(cluster(IMAGES.v1, CLOSED_PORT), nodes);
    // The blueprint's own Plan, but for the minute that a crash loop is borne.
    steps.find(({ name }) => name === 'snapshotclone').grace = '10s';
    const { message } = await failureOf(deploy(plan(namespace, steps, { fixed }, 'block')));
    expect(message).toMatch(/Step snapshotclone failed: .*is crash looping.*ECONNREFUSED/s);
  });

  test('deploys once S3 answers, and removes its sync pod', async () => {
    expect(await deploy(cluster(IMAGES.v1))).toMatchObject({ revision: 2, changed: true });
    const restarts = (await pods())
      .flatMap(({ status }) => status.containerStatuses)
      .filter((each) => each.restartCount);
    expect(restarts).toEqual([]);
    expect(await names('Deployment', namespace)).not.toContain('curve-sync-config');
    await eventually(async () => expect(await pods('app=curve-sync-config')).toEqual([]));
  });

  test('has one etcd quorum of three members, from the rendered templates', async () => {
    const { members: listed } = await ask(members[0], '/v3/cluster/member/list');
    expect(listed.map(({ name, peerURLs }) => `${name}=${peerURLs}`).sort()).toEqual(
      onEachNode(2380).map((peer, index) => `etcd${index}0=http://${peer}`),
    );
    const statuses = await Promise.all(members.map((member) => ask(member, '/v3/maintenance/status')));
    expect(new Set(statuses.map(({ header }) => header.cluster_id)).size).toBe(1);
    expect(listed.map(({ ID }) => ID)).toContain(statuses[0].leader);
  });

  test('made its logical pool only once every chunkserver was online', async () => {
    expect(await read(members[0], 'logical-pool')).toEqual({ 'logical-pool': ['node1_0', 'node2_0', 'node3_0'] });
  });

  test('is left alone by the same deploy', async () => {
    const before = await uids();
    expect(await deploy(cluster(IMAGES.v1))).toMatchObject({ revision: 2, changed: false });
    expect(await uids()).toEqual(before);
  });

  test('is healthy, and answers as Curve does', async () => {
    expect(await health(namespace)).toMatchObject({
      code: 0,
      stdout: 'Copysets: 2 of 2 are healthy.\nCurve is healthy.\n',
    });
    await answersLikeCurve(namespace);
  });

  test('gives every daemon all the open files that it may have', async () => {
    for (const { soft, hard } of await openFileLimits(namespace)) expect(soft).toBe(hard);
  });

  test("replaces a chunkserver's deleted pod with one other", () => expectReplacedCleanly(namespace, 'node2-lab0'));

  test('refuses an upgrade while a chunkserver hangs, which is then not ready', async () => {
    const resume = await expectRefusedWhileHung(namespace, 'node3-lab0', cluster(IMAGES.v2));
    resume();
    await eventually(async () =>
      expect((await get('Deployment', namespace, 'curve-chunkserver-node3-lab0')).status.readyReplicas).toBe(1),
    );
  });

  describe('once upgraded', () => {
    const MARKER = '/curvebs/chunkserver/data/marker';
    let formatPods, zones, podEvents;

    test('has kept its quorum, and every acknowledged write', async () => {
      expect(await releases()).toEqual(['v1', 'v1', 'v1']);
      expect(await inChunkserver(`echo data >${MARKER}`)).toBe('');
      formatPods = await uids('app=prepare-chunkfile');

      const observer = await observe(namespace, ['Pod']);
      const [stop, stopZones] = [watchQuorum(members), watchZones(onEachNode(8200))];
      expect(await deploy(cluster(IMAGES.v2)).finally(stop).finally(stopZones)).toMatchObject({ revision: 4 });
      [zones, podEvents] = [await stopZones(), await observer.events()];
      const { departures, mostAway, acknowledged } = await stop();

      expect({ departures: departures.sort(), mostAway }).toEqual({ departures: members, mostAway: 1 });
      expect(Object.keys(acknowledged).length).toBeGreaterThan(0);
      for (const member of members) expect(await read(member, 'watch/')).toMatchObject(acknowledged);
    });

    test('never had two zones unloaded', () => {
      expect(zones).toEqual({ restarted: onEachNode(8200), mostUnloaded: 1 });
    });

    test('stopped every mds and snapshotclone without SIGKILL, and the leading mds resigned', async () => {
      const exits = podEvents
        .filter(({ type, name }) => type === 'DELETED' && /mds|snapshotclone/.test(name))
        .map(({ object }) => object.status.containerStatuses[0].state.terminated.exitCode);
      // A leader quits with 0, and a standby is ended by SIGTERM with 143. SIGKILL would give 137.
      expect(exits.map(String)).toEqual(Array(6).fill(expect.stringMatching(/^(0|143)$/)));
      expect(Object.keys(await read(members[0], 'resigned/'))).toEqual(['resigned/mds']);
    });

    test("runs the new image, with a setting that only the new image's template holds", async () => {
      const images = (await pods('curve_daemon_type')).map(({ status }) => status.containerStatuses[0].image);
      expect(images).toEqual(Array(12).fill(IMAGES.v2));
      expect(await releases()).toEqual(['v2', 'v2', 'v2']);
    });

    test('has formatted nothing again', async () => {
      expect(formatPods).toHaveLength(3);
      expect(await uids('app=prepare-chunkfile')).toEqual(formatPods);
      expect(await inChunkserver(`cat ${MARKER}`)).toBe('data\n');
    });
  });

  test('halts a roll while a chunkserver hangs midway', () =>
    expectHaltedWhileHung(namespace, 'node3-lab0', () =>
      falsework('restart', 'block', 'chunkserver', '-n', namespace),
    ));
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  answersLikeCurve,
  daemonsOf,
  expectHaltedWhileHung,
  expectRefusedWhileHung,
  expectReplacedCleanly,
  health,
  openFileLimits,
} from '../nodes/daemons.js';
import { GATEWAY, IMAGES } from '../nodes/lab/layout.js';
import { deploy, execIn, falsework, POD } from '../nodes/support.js';
import { example } from '../pure/blueprints/support.js';
import { eventually, kube, launchWorker, names, ref } from '../support/index.js';
import { CURVE } from './images.js';
import { Load } from './load.js';

const S3_PORT = 9000;
const s3 = createServer((_, response) => response.end());
const startWorker = () => launchWorker({ taskQueue: 'falsework' });
let worker;

beforeAll(async () => {
  await once(s3.listen(S3_PORT, GATEWAY), 'listening');
  worker = await startWorker();
});
afterAll(() => s3.close());

/** The lab has no S3 and no other images, and all the chunkservers share its processors and one disk. */
function fitted(name, image, edit = (spec) => spec) {
  return example(`curve/${name}.yaml`, (spec) => {
    spec.curveVersion.image = image;
    spec.logrotate = { containerImage: IMAGES.v1 };
    delete spec.monitor;
    if (name === 'block') {
      Object.assign(spec.snapShotClone.s3Config, { nosAddress: `${GATEWAY}:${S3_PORT}` });
      spec.storage.copySets = 20;
      for (const device of spec.storage.devices) device.percentage = 25;
    }
    edit(spec);
  });
}

/** The tests that each example takes, in order. `more` adds others, before the destroy. */
function lifeOf(name, more = (context) => context) {
  const { namespace } = fitted(name, CURVE.v1).metadata;
  const context = { namespace, load: undefined };
  const images = async () => [...new Set((await daemonsOf(namespace)).map(({ spec }) => spec.containers[0].image))];
  const untilHealthy = () => eventually(async () => expect(await health(namespace)).toMatchObject({ code: 0 }));

  test('deploys, and removes its sync Deployment', async () => {
    const start = performance.now();
    expect(await deploy(fitted(name, CURVE.v1))).toMatchObject({ revision: 1 });
    process.stdout.write(`${name}, deploy: ${Math.round((performance.now() - start) / 1000)} s\n`);
    expect(await names('Deployment', namespace)).not.toContain('curve-sync-config');
    await untilHealthy();
    context.load = await Load.on(namespace);
  });

  test('gives every daemon all the open files that it may have', async () => {
    for (const { soft, hard } of await openFileLimits(namespace)) expect(soft).toBe(hard);
  });

  test('answers as the stand-ins do', () => answersLikeCurve(namespace));

  test('serves I/O through an upgrade whose worker is killed', async () => {
    const killMidway = async () => {
      const hasBegun = async () =>
        (await kube.list({ ...POD, namespace, labelSelector: 'app=curve-mds' })).map(
          ({ spec }) => spec.containers[0].image,
        );
      await eventually(async () => expect(await hasBegun()).toContain(CURVE.v2), 600_000);
      await worker.kill();
      worker = await startWorker();
    };
    await context.load.during(`${name}, upgrade with a killed worker`, () =>
      Promise.all([deploy(fitted(name, CURVE.v2)), killMidway()]),
    );
    expect(await images()).toEqual([CURVE.v2]);
  });

  test('serves I/O through a rollback', async () => {
    await context.load.during(`${name}, rollback`, () => falsework('rollback', name, '-n', namespace));
    expect(await images()).toEqual([CURVE.v1]);
    await untilHealthy();
  });

  test('has its leaders spread over the zones afterwards', async () => {
    const leaders = new Map();
    for (const { status, spec, metadata } of await daemonsOf(namespace, 'chunkserver')) {
      const page = await fetch(`http://${status.hostIP}:${spec.containers[0].ports[0].hostPort}/raft_stat`, {
        headers: { 'user-agent': 'curl/8' },
      });
      const zone = name === 'block' ? spec.nodeName : metadata.name;
      leaders.set(zone, (leaders.get(zone) ?? 0) + (await page.text()).split('state: LEADER').length - 1);
    }
    const counts = [...leaders.values()];
    process.stdout.write(`${name}, leaders by zone: ${counts.join('/')}\n`);
    expect(Math.min(...counts)).toBeGreaterThan(Math.max(...counts) / 2);
  });

  more(context);

  test('is destroyed', async () => {
    context.load?.stop();
    await kube.delete(ref('Pod', namespace, 'nebd'));
    await falsework('destroy', name, '-n', namespace, '--yes');
    expect(await names('Deployment', namespace)).toEqual([]);
  });
}

describe('one-host', () => lifeOf('one-host'));

describe('block', () => {
  lifeOf('block', (context) => {
    const { namespace } = context;
    const chunkservers = () => kube.list({ ...POD, namespace, labelSelector: 'app=curve-chunkserver' });
    const fourthDevice = (spec) => spec.storage.devices.push({ name: '/dev/vdi', percentage: 10 });

    test("replaces a chunkserver's deleted pod with one other", () =>
      context.load.during('block, deleted pod', () => expectReplacedCleanly(namespace, 'node2-vdc')));

    test('halts a roll while a chunkserver hangs midway', () =>
      context.load.during('block, hang in a roll', () =>
        expectHaltedWhileHung(namespace, 'node3-vdd', () =>
          falsework('restart', 'block', 'chunkserver', '-n', namespace),
        ),
      ));

    test('refuses an upgrade while a chunkserver hangs, and ships it when told to skip the gate', async () => {
      const upgrade = fitted('block', CURVE.v2);
      await context.load.during('block, hung chunkserver', async () => {
        await expectRefusedWhileHung(namespace, 'node3-vdd', upgrade);
        await deploy(upgrade, '--skip-gates', 'a chunkserver hangs');
      });
      await eventually(async () => expect(await health(namespace)).toMatchObject({ code: 0 }));
    });

    test('takes another device without a restart, says that it stays empty, and is still healthy', async () => {
      const uids = async () => (await daemonsOf(namespace)).map(({ metadata }) => metadata.uid);
      const before = await uids();
      const { warnings } = await deploy(fitted('block', CURVE.v2, fourthDevice));
      expect(warnings).toMatchObject([{ message: expect.stringMatching(/adds 3 chunkservers.*stay empty/) }]);
      expect(await uids()).toEqual(expect.arrayContaining(before));
      expect(await health(namespace)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('hold no copyset: 3.'),
      });
    });

    test('starts a chunkserver whose copysets were moved while it was down', async () => {
      // By default mds moves them after half an hour.
      const impatient = (spec) => (
        fourthDevice(spec),
        (spec.mds.config = { 'mds.heartbeat.offlinetimeoutMs': 40_000 })
      );
      await deploy(fitted('block', CURVE.v2, impatient));
      const scale = (replicas) =>
        kube.patch(ref('Deployment', namespace, 'curve-chunkserver-node1-vde'), 'merge', { spec: { replicas } });
      await context.load.during('block, moved copysets', async () => {
        await scale(0);
        await eventually(async () => expect(await chunkservers()).toHaveLength(11));
        await eventually(async () => {
          const { stdout } = await execIn(namespace, 'mds=a', [
            'curve_ops_tool',
            'chunkserver-list',
            '-checkHealth=false',
          ]);
          expect(stdout).toMatch(/hostIP = 10.77.0.11, port = 8202,.* copysetNum = 0,/);
        }, 900_000);
        await scale(1);
        const areReady = async () =>
          (await chunkservers()).filter(({ status }) => status.containerStatuses?.every(({ ready }) => ready));
        await eventually(async () => expect(await areReady()).toHaveLength(12));
      });
      const { stdout } = await execIn(namespace, 'chunkserver=node1-vde', ['ls', '/curvebs/chunkserver/data/copysets']);
      expect(stdout).toMatch(/^\d+$/m);
      await eventually(async () => expect(await health(namespace)).toMatchObject({ code: 0 }));
    });
  });
});

import { execFile } from 'node:child_process';
import { mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';
import { CHUNKSERVER_DATA, START_CHUNKSERVER } from '../../src/blueprints/curve/scripts.js';
import { refOf } from '../../src/protocol/objects.js';
import { compile } from '../pure/blueprints/support.js';
import { eventually, kube } from '../support/index.js';
import { DISKS, NODES } from './lab/layout.js';
import { blockCluster, nodeNames, POD } from './support.js';

const namespace = 'format';
const DEVICE = `/dev/${DISKS.spare}`;
const SCRIPT = '/curvebs/tools/sbin/format.sh';
const run = async (program, ...args) => (await promisify(execFile)(program, args)).stdout.trim();
let nodes;
let runs = 0;

function formatStep(device = {}) {
  const storage = { nodes: nodeNames, devices: [{ name: DEVICE, percentage: 30, ...device }] };
  return compile(blockCluster(namespace, { storage }), nodes).step('format').objects;
}

beforeAll(async () => {
  nodes = await kube.list({ apiVersion: 'v1', kind: 'Node' });
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  const [script] = formatStep();
  await kube.create({ ...script, metadata: { ...script.metadata, namespace } });
  await eventually(async () =>
    expect(await kube.get({ apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', namespace })).toBeDefined(),
  );
});

/** A node's spare disk, which the test reaches from outside the node. */
function diskOf({ name, home }) {
  const path = join(home, DEVICE);
  return {
    path,
    /** Runs the pod of the blueprint's format Job to its end. */
    async format(device, command) {
      const { spec } = formatStep(device).find((job) => job.metadata.labels?.node === name).spec.template;
      if (command) spec.containers[0].command = command;
      const pod = refOf(await kube.create({ ...POD, metadata: { name: `format-${++runs}`, namespace }, spec }));
      const { exitCode } = await eventually(async () => {
        const { status } = await kube.get(pod);
        expect(status).toMatchObject({ phase: expect.stringMatching(/Succeeded|Failed/) });
        return status.containerStatuses[0].state.terminated;
      });
      return { exitCode, log: await kube.logs(pod, { container: 'format', tailLines: 50 }) };
    },
    async mounted(use) {
      const directory = await mkdtemp(join(tmpdir(), 'disk-'));
      await run('mount', path, directory);
      return use((file) => join(directory, file)).finally(() => run('umount', directory));
    },
    uuid: () => run('blkid', '-p', '-s', 'UUID', '-o', 'value', path),
    digest: async () => (await run('sha1sum', path)).split(' ')[0],
  };
}

const [first, second, third] = NODES.map(diskOf);
const succeeded = { exitCode: 0, log: expect.any(String) };
const refused = (words) => ({ exitCode: 1, log: expect.stringContaining(words) });

test.concurrent("formats a blank disk once, and never erases a finished pool, even another's", async () => {
  expect(await first.format()).toEqual(succeeded);
  const uuid = await first.uuid();
  await first.mounted(async (at) => {
    expect(await readdir(at('chunkfilepool'))).toEqual(['1', '2']);
    await writeFile(at('chunkfilepool/marker'), 'data');
  });

  const again = await first.format({ wipe: true });
  expect(again).toEqual({ exitCode: 0, log: `${DEVICE} already holds this chunkserver's pool.\n` });

  await run('e2label', first.path, 'curve-other');
  expect(await first.format({ wipe: true })).toEqual(refused('holds a finished Curve pool, which is never erased'));
  const start = await first.format({}, ['bash', '-c', START_CHUNKSERVER]);
  expect(start).toEqual(refused('is not the device that was formatted for this chunkserver'));

  expect(await first.uuid()).toBe(uuid);
  expect(await first.mounted((at) => readFile(at('chunkfilepool/marker'), 'utf8'))).toBe('data');
});

test.concurrent('fails if no pool was made, and resumes on the same filesystem', async () => {
  expect(await second.format({ percentage: 100 })).toEqual(refused('No pool was made'));
  const uuid = await second.uuid();
  await second.mounted((at) => writeFile(at('chunkfilepool/1'), 'cut short'));

  expect(await second.format()).toEqual(succeeded);
  expect(await second.uuid()).toBe(uuid);
  await second.mounted(async (at) => {
    expect(JSON.parse(await readFile(at('chunkfilepool.meta'), 'utf8')).chunks).toBe(2);
    expect((await readFile(at('chunkfilepool/1'))).length).toBe(16 * 2 ** 20);
  });
});

test.concurrent('leaves every byte of a foreign disk alone, unless told to wipe it', async () => {
  const partitionTable = Buffer.alloc(512);
  partitionTable.set([0, 0, 0, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0], 446);
  partitionTable.set([0x55, 0xaa], 510);
  const contents = {
    'a dos partition table': () => writeFile(third.path, partitionTable, { flush: true }),
    ext4: () => run('mkfs.ext4', '-qF', '-L', 'photos', third.path),
  };
  for (const [content, make] of Object.entries(contents)) {
    await make();
    const digest = await third.digest();
    expect(await third.format()).toEqual(refused(`${DEVICE} holds ${content}, which is not this chunkserver's`));
    expect(await third.digest()).toBe(digest);
  }

  const uuid = await third.uuid();
  await third.mounted(async () => expect(await third.format({ wipe: true })).toEqual(refused('is in use')));
  expect(await third.uuid()).toBe(uuid);

  expect(await third.format({ wipe: true })).toEqual(succeeded);
  expect(await third.uuid()).not.toBe(uuid);
});

test.concurrent('refuses a device that the node lacks', async () => {
  expect(await first.format({ name: '/dev/lab9' })).toEqual(refused('/dev/lab9 is not a block device on this node'));
});

test.concurrent("accepts a host directory only if it is empty or a chunkserver's", async () => {
  const holding = (name) =>
    third.format({}, ['bash', '-c', `mkdir -p ${CHUNKSERVER_DATA}/${name}; DEVICE= bash ${SCRIPT}`]);
  expect(await Promise.all(['', 'copysets', 'photos'].map(holding))).toEqual([
    succeeded,
    succeeded,
    refused("holds files that are not a chunkserver's"),
  ]);
});

test.concurrent("shows a privileged pod none of the machine's disks", async () => {
  const { log } = await second.format({}, ['find', '/dev', '-type', 'b']);
  expect(log.trim().split('\n').sort()).toEqual(Object.values(DISKS).map((disk) => `/dev/${disk}`));
});

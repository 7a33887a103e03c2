import { randomBytes, randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { LAB, NODES } from '../nodes/lab/layout.js';
import { execIn, POD } from '../nodes/support.js';
import { eventually, get, kube } from '../support/index.js';
import { CURVE } from './images.js';
import { Volume } from './nebd.js';

const BLOCK_BYTES = 4096;
/** Spread over the first GiB, which is 64 chunks, so that most copysets take writes. */
const OFFSETS = Array.from({ length: 1024 }, (_, index) => index * 2 ** 20);
const PAUSE_MS = 20;
const [PATH, USER] = ['/volume', 'test'];

/** The argument is the list of mds. By default the server would answer no call that failed. */
const START_NEBD = `set -e
mkdir -p /curvebs/nebd/{conf,logs} /curvebs/client/logs
for name in client nebd-server; do
  sed -e 's,\${prefix},/curvebs/nebd,' -e "/^mds.listen.addr=/s/=.*/=$0/" -e '/returnRpcWhenIoError/s/false/true/' \\
    /curvebs/conf/$name.conf >/curvebs/nebd/conf/$name.conf
done
exec /curvebs/nebd/sbin/nebd-server -confPath=/curvebs/nebd/conf/nebd-server.conf -log_dir=/curvebs/nebd/logs`;

async function startNebd(namespace, folder) {
  const [, { name: nodeName, address }] = NODES;
  const { mdsEndpoints } = (await get('ConfigMap', namespace, 'mds-endpoints-override')).data;
  const volumeMounts = [{ name: 'socket', mountPath: '/curvebs/nebd/data' }];
  const spec = {
    nodeName,
    hostNetwork: true,
    // The client library must resolve its host's name.
    hostAliases: [{ ip: address, hostnames: [nodeName] }],
    terminationGracePeriodSeconds: 0,
    volumes: [{ name: 'socket', hostPath: { path: folder, type: 'DirectoryOrCreate' } }],
    containers: [{ name: 'nebd', image: CURVE.v1, command: ['bash', '-c', START_NEBD, mdsEndpoints], volumeMounts }],
  };
  await kube.create({ ...POD, metadata: { name: 'nebd', namespace }, spec });
}

/** Writes to a volume without a break, and reads each block back. */
export class Load {
  private readonly written = new Map();

  private constructor(private readonly volume) {}

  static async on(namespace) {
    const folder = `${LAB}/nebd-${namespace}`;
    await startNebd(namespace, folder);
    const create = ['curve_ops_tool', 'create', `-fileName=${PATH}`, `-userName=${USER}`, '-fileLength=10'];
    expect(await execIn(namespace, 'mds=a', create)).toMatchObject({ code: 0 });
    const load = new Load(await eventually(() => Volume.open(`${folder}/nebd.sock`, PATH, USER)));
    // The first write to a chunk allocates it, which no later change is to be blamed for.
    for (const offset of OFFSETS) await load.write(offset);
    return load;
  }

  /** Runs a change under load, and then reads every block again. Prints what it measured, and fails on any error. */
  async during(title, change) {
    const seen = { writes: 0, errors: [], longestMs: 0 };
    const timed = async (call) => {
      const start = performance.now();
      await call().catch(({ message }) => seen.errors.push(message));
      seen.longestMs = Math.max(seen.longestMs, performance.now() - start);
    };
    const start = performance.now();
    let isOver = false;
    const changing = change().finally(() => (isOver = true));
    changing.catch(() => undefined);
    for (; !isOver; seen.writes++, await sleep(PAUSE_MS)) {
      const offset = OFFSETS[randomInt(OFFSETS.length)];
      await timed(() => this.write(offset));
      await timed(() => this.verify(offset));
    }
    const seconds = Math.round((performance.now() - start) / 1000);
    for (const offset of OFFSETS) await timed(() => this.verify(offset));

    const stall = (seen.longestMs / 1000).toFixed(1);
    process.stdout.write(
      `${title}: ${seconds} s, ${seen.writes} writes, ${seen.errors.length} I/O errors, longest stall ${stall} s\n`,
    );
    expect(seen.errors).toEqual([]);
    return changing;
  }

  stop() {
    this.volume.close();
  }

  private async write(offset) {
    const data = randomBytes(BLOCK_BYTES);
    this.written.set(offset, data);
    await this.volume.write(offset, data);
  }

  private async verify(offset) {
    const data = await this.volume.read(offset, BLOCK_BYTES);
    if (!data.equals(this.written.get(offset))) throw new Error(`The block at ${offset} is not what was written.`);
  }
}

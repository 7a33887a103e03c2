import { expect, test } from '@jest/globals';
import { eventually, kube, list } from '../support/index.js';
import { health } from './daemons.js';
import { IMAGES } from './lab/layout.js';
import { ask, read } from './quorum.js';
import { deploy, ETCD_GATEWAY, falsework, nodeNames, onEachNode, POD } from './support.js';
import { watchZones } from './zones.js';

const namespace = 'file';
const DATA = '/var/lib/curvefs';

const cluster = {
  apiVersion: 'operator.curve.io/v1',
  kind: 'Curvefs',
  metadata: { name: 'file', namespace },
  spec: {
    curveVersion: { image: IMAGES.v1 },
    nodes: nodeNames,
    dataDir: DATA,
    logDir: '/var/log/curvefs',
    etcd: { peerPort: 24800, clientPort: 24790, config: ETCD_GATEWAY },
    mds: { port: 6710, dummyPort: 7710 },
    metaserver: { port: 16800, externalPort: 16800, instances: 1 },
    logrotate: { containerImage: IMAGES.v1 },
    cleanupConfirm: 'Confirm',
  },
};

/** Runs a script on the first node, with the cluster's data directory as its own, and returns what it printed. */
async function inDataDirectory(name, script) {
  const volumeMounts = [{ name: 'data', mountPath: '/data' }];
  const spec = {
    nodeName: nodeNames[0],
    restartPolicy: 'Never',
    volumes: [{ name: 'data', hostPath: { path: `${DATA}/data` } }],
    containers: [{ name, image: IMAGES.v1, command: ['bash', '-c', script], workingDir: '/data', volumeMounts }],
  };
  const pod = { ...POD, name, namespace: 'default' };
  await kube.create({ ...POD, metadata: { name, namespace: pod.namespace }, spec });
  await eventually(async () => expect((await kube.get(pod)).status.phase).toBe('Succeeded'));
  return kube.logs(pod, { container: name, tailLines: 20 });
}

test('a file cluster deploys, and every metaserver registers', async () => {
  expect(await deploy(cluster)).toMatchObject({ revision: 1 });
  expect(Object.values(await read(onEachNode(24790)[0], 'servers/'))).toEqual(onEachNode(16800));
  await eventually(async () =>
    expect(await health(namespace)).toMatchObject({ code: 0, stdout: 'Curve is healthy.\n' }),
  );
});

test('a new setting never leaves two zones of metaservers unloaded', async () => {
  // Curve makes the copysets with the first file system.
  // Only the leader listens, and after a late renewal of its lease there is none for a moment.
  await eventually(() => Promise.any(onEachNode(6710).map((mds) => ask(mds, '/logical-pool'))));
  const metaserver = { ...cluster.spec.metaserver, config: { 'trash.scanPeriodSec': 300 } };
  const stop = watchZones(onEachNode(16800));
  await deploy({ ...cluster, spec: { ...cluster.spec, metaserver } }).finally(stop);
  expect(await stop()).toEqual({ restarted: onEachNode(16800), mostUnloaded: 1 });
});

test("a confirmed destroy wipes the daemons' folders from the hosts, and nothing else", async () => {
  expect(await inDataDirectory('before', 'mkdir photos; ls')).toBe('etcd-a\nmds-a\nmetaserver-a\nphotos\n');
  await falsework('destroy', 'file', '-n', namespace, '--yes');
  expect(await list('Pod', namespace)).toEqual([]);
  expect(await inDataDirectory('after', 'ls')).toBe('photos\n');
});

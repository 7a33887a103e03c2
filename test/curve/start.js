// Runs inside the lab: starts nodes that hold Curve's image and the examples' disks, and then the tests.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { startTemporal } from '../../dist/sandbox/index.js';
import { runTests, startRealCluster } from '../nodes/lab/cluster.js';
import { CURVE } from './images.js';

/** A node's /dev holds no disk of the machine, so the examples' names can mean nothing else. */
const DISKS = ['vdc', 'vdd', 'vde', 'vdf', 'vdg', 'vdh', 'vdi'];

const [archive, diskFolder, ...args] = process.argv.slice(2);

async function importImage({ pid }) {
  const ctr = ['--target', String(pid), '--mount', 'ctr', '--namespace', 'k8s.io', 'images'];
  const images = async (...words) => (await promisify(execFile)('nsenter', [...ctr, ...words])).stdout.split('\n');
  const before = await images('list', '--quiet');
  await images('import', archive);
  const name = (await images('list', '--quiet')).find((each) => !before.includes(each) && !each.startsWith('sha256:'));
  if (!name) throw new Error(`${archive} holds no image with a name. Save it by its tag, and not by its ID.`);
  await images('tag', name, ...Object.values(CURVE));
}

const [{ kubeconfig, hosts }, temporal] = await Promise.all([
  startRealCluster({ names: DISKS, size: '7G', folder: diskFolder }),
  startTemporal({ ui: false }),
]);
await Promise.all(hosts.map(importImage));
await runTests(['--config=test/curve/jest.config.js', ...args], {
  TEST_SANDBOX: JSON.stringify({ KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: temporal.address }),
});

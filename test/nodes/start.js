// Runs inside the lab: starts a real and a simulated cluster, with a worker each, and then the tests.
import { bareEnvironment, Daemon } from '../../dist/sandbox/daemon.js';
import { startSandbox } from '../../dist/sandbox/index.js';
import { reportEnd, runTests, startRealCluster } from './lab/cluster.js';
import { DISKS, LAB } from './lab/layout.js';

async function startWorker(settings) {
  const worker = new Daemon(process.execPath, ['dist/cli/main.js', 'worker'], {
    env: { ...bareEnvironment(), ...settings },
  });
  await worker.until(() => worker.output.includes('Worker ready'));
  reportEnd('a worker', worker);
}

const [{ kubeconfig }, sandbox] = await Promise.all([
  startRealCluster({ names: Object.values(DISKS), size: '128M', folder: LAB }),
  startSandbox({ imageRoot: 'examples/curve/image', ui: false, log: console.error }),
]);
const real = { ...sandbox.env, KUBECONFIG: kubeconfig, FALSEWORK_TASK_QUEUE: 'falsework' };
const simulated = { ...sandbox.env, FALSEWORK_TASK_QUEUE: 'simulated' };
await Promise.all([real, simulated].map(startWorker));

// Points the helpers of test/support at the real nodes.
await runTests(['--config=test/nodes/jest.config.js', ...process.argv.slice(2)], {
  TEST_SANDBOX: JSON.stringify(real),
  TEST_SIMULATED: JSON.stringify(simulated),
});

// Runs inside the lab: starts what the tests use, then jest. Nothing needs stopping, since the lab ends with us.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ControlPlane } from '../../../dist/sandbox/control-plane.js';
import { bareEnvironment, Daemon } from '../../../dist/sandbox/daemon.js';
import { startSandbox } from '../../../dist/sandbox/index.js';
import { buildImages } from './images.js';
import { LAB, NODES } from './layout.js';
import { startNode } from './nodes.js';

const API_SERVER_ARGS = [
  // Every address of the lab's own network namespace.
  '--bind-address=0.0.0.0',
  '--kubelet-preferred-address-types=InternalIP',
  // Kubernetes' default, which simulated nodes cannot serve.
  '--feature-gates=TranslateStreamCloseWebsocketRequests=true',
];
const JEST = [
  ...['--experimental-vm-modules', '--disable-warning=ExperimentalWarning', 'node_modules/jest/bin/jest.js'],
  '--config=test/nodes/jest.config.js',
];

async function startRealCluster() {
  const [plane] = await Promise.all([
    ControlPlane.start({ controllers: true, apiServerArgs: API_SERVER_ARGS, log: console.error }),
    buildImages(`${LAB}/images.tar`),
  ]);
  await Promise.all(NODES.map(async (node) => reportEnd(node.name, await startNode(node, plane))));
  return plane.access;
}

async function startWorker(settings) {
  const worker = new Daemon(process.execPath, ['dist/cli/main.js', 'worker'], {
    env: { ...bareEnvironment(), ...settings },
  });
  await worker.until(() => worker.output.includes('Worker ready'));
  reportEnd('a worker', worker);
}

function reportEnd(what, daemon) {
  void daemon.ended.then(() => console.error(daemon.failure(`(${what}) has ended`).message));
}

const [{ kubeconfig }, sandbox] = await Promise.all([
  startRealCluster(),
  startSandbox({ imageRoot: 'examples/curve/image', ui: false, log: console.error }),
]);
const real = { ...sandbox.env, KUBECONFIG: kubeconfig, FALSEWORK_TASK_QUEUE: 'falsework' };
const simulated = { ...sandbox.env, FALSEWORK_TASK_QUEUE: 'simulated' };
await Promise.all([real, simulated].map(startWorker));

// Points the helpers of test/support at the real nodes.
const env = { ...bareEnvironment(), TEST_SANDBOX: JSON.stringify(real), TEST_SIMULATED: JSON.stringify(simulated) };
const jest = spawn(process.execPath, [...JEST, ...process.argv.slice(2)], { env, stdio: 'inherit' });
const [code] = await once(jest, 'exit');
process.exit(code ?? 1);

// Runs inside the lab: starts a cluster with real nodes, then jest. Nothing needs stopping, since the lab ends with us.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ControlPlane } from '../../../dist/sandbox/control-plane.js';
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

const [plane] = await Promise.all([
  ControlPlane.start({ controllers: true, apiServerArgs: API_SERVER_ARGS, log: console.error }),
  buildImages(`${LAB}/images.tar`),
]);
await Promise.all(
  NODES.map(async (node) => {
    const host = await startNode(node, plane);
    void host.ended.then(() => console.error(host.failure(`has ended, and ${node.name} with it`).message));
  }),
);

const env = { ...process.env, LAB_KUBECONFIG: plane.access.kubeconfig };
const [code] = await once(
  spawn(process.execPath, [...JEST, ...process.argv.slice(2)], { env, stdio: 'inherit' }),
  'exit',
);
process.exit(code ?? 1);

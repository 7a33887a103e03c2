// What runs inside the lab. Nothing needs stopping, since the lab ends with the script that starts it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { ControlPlane } from '../../../dist/sandbox/control-plane.js';
import { bareEnvironment, Daemon } from '../../../dist/sandbox/daemon.js';
import { findTool } from '../../../dist/sandbox/index.js';
import { JEST } from '../../support/jest-command.js';
import { buildImages } from './images.js';
import { GATEWAY, LAB, NODES } from './layout.js';
import { startNode } from './nodes.js';

const API_SERVER_ARGS = [
  // Every address of the lab's own network namespace.
  '--bind-address=0.0.0.0',
  '--kubelet-preferred-address-types=InternalIP',
  // Kubernetes' default, which simulated nodes cannot serve.
  '--feature-gates=TranslateStreamCloseWebsocketRequests=true',
];

/** Starts a control plane and the nodes, each with these disks. Returns its kubeconfig, and the nodes' processes. */
export async function startRealCluster(disks) {
  const [plane] = await Promise.all([
    ControlPlane.start({ controllers: true, apiServerArgs: API_SERVER_ARGS, log: console.error }),
    buildImages(`${LAB}/images.tar`),
  ]);
  reportEnd('DNS', await startDns(plane.access));
  const start = async (node) => reportEnd(node.name, await startNode(node, plane, disks));
  return { kubeconfig: plane.access.kubeconfig, hosts: await Promise.all(NODES.map(start)) };
}

async function startDns({ kubeconfig }) {
  const settings = `cluster.local {\n bind ${GATEWAY}\n kubernetes {\n  kubeconfig ${kubeconfig}\n }\n}\n`;
  await writeFile(`${LAB}/Corefile`, settings);
  return new Daemon(await findTool('coredns'), ['-conf', `${LAB}/Corefile`], { env: bareEnvironment() });
}

export function reportEnd(what, daemon) {
  void daemon.ended.then(() => console.error(daemon.failure(`(${what}) has ended`).message));
  return daemon;
}

/** Ends this process, and with it the lab, when the tests end. */
export async function runTests(args, settings) {
  const env = { ...bareEnvironment(), HOME: LAB, FALSEWORK_KUBECTL_BIN: await findTool('kubectl'), ...settings };
  const jest = spawn(process.execPath, [...JEST, ...args], { env, stdio: 'inherit' });
  const [code] = await once(jest, 'exit');
  process.exit(code ?? 1);
}

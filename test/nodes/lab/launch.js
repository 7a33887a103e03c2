import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { findTool } from '../../../dist/sandbox/index.js';

const TOOLS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kubectl',
  'temporal',
  'etcdctl',
  'coredns',
  'valkey-server',
];

/** Runs a script in a new lab, from the project's root, and returns its exit code. */
export async function runInLab(script, args, moreTools = []) {
  // The lab has no way out to a network, so whatever is missing is installed beforehand.
  for (const tool of [...TOOLS, ...moreTools]) await findTool(tool);
  // The lab ends when its stdin closes, as it does however we die. Being detached, it survives a Ctrl-C to tidy up.
  const lab = spawn('bash', [join(import.meta.dirname, 'confine.sh'), process.execPath, script, ...args], {
    cwd: join(import.meta.dirname, '../../..'),
    stdio: ['pipe', 'inherit', 'inherit'],
    detached: true,
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => lab.stdin.destroy());
  const [code] = await once(lab, 'exit');
  return code ?? 1;
}

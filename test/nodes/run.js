// Runs the tests that need real kubelets and containers. Arguments go to jest. See docs/sandbox.md.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { skipped } from '../slow.js';
import { unmetRequirement } from './lab/requirements.js';

const TOOLS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'temporal'];

const unmet = unmetRequirement();
if (unmet) {
  const required = process.env.FALSEWORK_REQUIRE_NODES === '1';
  console.error(`The real-node tests ${required ? 'are required, but cannot run' : 'were left out'}: ${unmet}.`);
  process.exit(required ? 1 : 0);
}

// The lab has no way out to a network, so whatever is missing is installed beforehand.
const { findTool } = await import('../../dist/sandbox/index.js');
for (const tool of TOOLS) await findTool(tool);

const args = [...process.argv.slice(2), ...skipped.map((pattern) => `--testPathIgnorePatterns=${pattern}`)];
const inLab = [process.execPath, join(import.meta.dirname, 'lab/start.js'), ...args];
// The lab ends when its stdin closes, as it does however we die. Being detached, it survives a Ctrl-C to tidy up.
const lab = spawn('bash', [join(import.meta.dirname, 'lab/confine.sh'), ...inLab], {
  cwd: join(import.meta.dirname, '../..'),
  stdio: ['pipe', 'inherit', 'inherit'],
  detached: true,
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => lab.stdin.destroy());
const [code] = await once(lab, 'exit');
process.exit(code ?? 1);

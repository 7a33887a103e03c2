import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const PROGRAMS = ['containerd', 'ctr', 'runc', 'ip', 'losetup', 'nsenter', 'unshare', 'blkid', 'mkfs.ext4'];
const ADVICE = "test/nodes/packages.txt lists Debian's packages";

const succeeds = (program, ...args) => spawnSync(program, args).status === 0;

/** Why this machine cannot run real nodes, if it cannot. */
export function unmetRequirement() {
  if (process.platform !== 'linux') return 'they need Linux';
  if (process.getuid() !== 0) return 'they need root';

  const missing = PROGRAMS.filter((program) => !succeeds('/bin/sh', '-c', 'command -v "$0"', program));
  if (missing.length > 0) return `they need ${missing.join(', ')} on PATH (${ADVICE})`;
  if (!existsSync('/usr/lib/cni/bridge')) return `they need the CNI plugins in /usr/lib/cni (${ADVICE})`;

  if (!succeeds('unshare', '--net', '--mount', '--cgroup', 'true')) return 'this root may not create namespaces';
  if (!existsSync('/dev/loop-control')) return 'they need loop devices';
  if (!/^\d+:memory:/m.test(readFileSync('/proc/self/cgroup', 'utf8'))) return 'they need cgroup v1';
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';

export interface Scratch {
  path: string;
  remove(): Promise<void>;
}

/** Reads a line when we have tidied up ourselves. Otherwise it lets dying servers finish their last write first. */
const SWEEP = 'read -r _ || { sleep 1; rm -rf -- "$1"; }';

/** A private directory that is removed even if this process is killed. */
export async function makeScratch(prefix: string): Promise<Scratch> {
  const path = await mkdtemp(prefix);
  const sweeper = spawn('/bin/sh', ['-c', SWEEP, 'falsework-guard', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: '/usr/bin:/bin:/run/current-system/sw/bin' },
  });
  const ended = once(sweeper, 'close');
  sweeper.stdin.on('error', () => undefined);
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true, maxRetries: 3 });
      sweeper.stdin.end('\n');
      await ended;
    },
  };
}

import { execFile } from 'node:child_process';
import type { EventEmitter } from 'node:events';
import { rmSync } from 'node:fs';
import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MAX_BYTES, TOO_LARGE } from './plan/limits.js';
import { formatDuration } from './protocol/text.js';

export class ProgramFailed extends Error {}

export interface ProgramOptions {
  /** This process's own by default. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  timeoutMs?: number;
  memoryMb?: number;
}

/** Runs a program from PATH, and returns what it printed. */
export function run(
  program: string,
  args: string[],
  { env = process.env, signal, timeoutMs, memoryMb }: ProgramOptions = {},
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = {
      encoding: 'buffer',
      maxBuffer: MAX_BYTES,
      env,
      signal,
      timeout: timeoutMs,
      killSignal: 'SIGKILL',
    } as const;
    // Node cannot set a child's limits. The shell's script is fixed, and takes the command as its arguments.
    const limited =
      memoryMb && process.platform === 'linux'
        ? ['-c', `ulimit -d ${memoryMb * 1024}; exec "$0" "$@"`, program]
        : undefined;
    const child = execFile(
      limited ? '/bin/sh' : program,
      [...(limited ?? []), ...args],
      options,
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        if (signal?.aborted) return reject(signal.reason as Error);
        if (error.code === 'ENOENT') return reject(new ProgramFailed(`this needs ${program}, which is not on PATH`));
        if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return reject(new ProgramFailed(TOO_LARGE));
        if (error.killed && timeoutMs)
          return reject(new ProgramFailed(`${program} did not end within ${formatDuration(timeoutMs)}`));
        if (limited && /^(fatal error|runtime).*(out of memory|cannot allocate)/m.test(stderr.toString()))
          return reject(new ProgramFailed(`${program} needs more than ${memoryMb} MB of memory`));
        const cause = complaintIn(stderr.toString()) || `it ended with ${error.signal ?? error.code}`;
        reject(new ProgramFailed(`${program} failed: ${cause}`));
      },
    );
    child.stdin?.end();
    child.once(
      'close',
      untilProcessEnds(() => child.kill('SIGKILL')),
    );
  });
}

/** Drops the warnings before the error, and advice about flags that the user cannot pass. */
function complaintIn(stderr: string): string {
  const start = Math.max(0, stderr.search(/^error: /im));
  return stderr
    .slice(start)
    .replace(/^error: /i, '')
    .replace(/^Use --debug flag.*$/m, '')
    .trim();
}

/** Lends a folder that only its owner can enter, and removes it even if the process exits or is interrupted meanwhile. */
export async function inScratch<T>(purpose: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), `falsework-${purpose}-`)));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  const forget = untilProcessEnds(remove);
  try {
    return await work(folder);
  } finally {
    forget();
    remove();
  }
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const cleanups: (() => unknown)[] = [];

/** Has a cleanup run if the process ends first. Returns a way to call that off. */
function untilProcessEnds(cleanup: () => unknown): () => void {
  if (cleanups.unshift(cleanup) === 1) listen('on');
  return () => {
    cleanups.splice(cleanups.indexOf(cleanup), 1);
    if (cleanups.length === 0) listen('off');
  };
}

function listen(how: 'on' | 'off'): void {
  const events: EventEmitter = process;
  events[how]('exit', cleanUp);
  for (const signal of SIGNALS) events[how === 'on' ? 'prependListener' : how](signal, endBy);
}

/** The latest comes first, so a program is killed before the folder that it writes into is removed. */
function cleanUp(): void {
  for (const cleanup of cleanups) cleanup();
}

/** A signal that nothing else handles would end the process without an `exit` event. */
function endBy(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  cleanUp();
  listen('off');
  process.kill(process.pid, signal);
}

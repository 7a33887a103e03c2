import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export type Log = (line: string) => void;

export interface DaemonOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/**
 * Becomes the program, after forking a guard that kills their process group once our end of stdin closes.
 * The kernel closes it however we die, so not even SIGKILL leaves the program behind.
 */
const GUARDED = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';
/** Generous, because a start on a busy machine can take twenty times as long as on an idle one. */
const START_MS = 180_000;
const POLL_MS = 50;
const KEPT_CHARACTERS = 16_384;
const LINES_SHOWN = 12;

/** A child process that cannot outlive this one. */
export class Daemon {
  /** The end of what it has printed. */
  output = '';
  /** Resolves to its exit code, or to null if it was killed. */
  readonly ended: Promise<number | null>;
  private errors = '';
  private running = true;
  private readonly child: ChildProcessWithoutNullStreams;

  constructor(
    private readonly program: string,
    args: string[],
    options: DaemonOptions = {},
  ) {
    this.child = spawn('/bin/sh', ['-c', GUARDED, 'falsework-guard', program, ...args], { ...options, detached: true });
    const keep = (text: string): void => void (this.output = (this.output + text).slice(-KEPT_CHARACTERS));
    for (const stream of [this.child.stdout, this.child.stderr]) stream.setEncoding('utf8').on('data', keep);
    this.child.stderr.on('data', (text: string) => (this.errors = (this.errors + text).slice(-KEPT_CHARACTERS)));
    this.ended = new Promise<number | null>((resolve) => {
      this.child.on('close', resolve).on('error', (error) => {
        keep(error.message);
        resolve(null);
      });
    }).finally(() => (this.running = false));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** Waits for a probe to pass. A probe that throws has not passed yet. */
  async until(probe: () => unknown): Promise<void> {
    const passes = async (): Promise<boolean> => Boolean(await probe());
    const deadline = Date.now() + START_MS;
    while (!(await passes().catch(() => false))) {
      if (!this.running) throw this.failure('ended before it was ready');
      if (Date.now() > deadline) throw this.failure(`was not ready after ${START_MS / 1000} s`);
      await sleep(POLL_MS);
    }
  }

  failure(what: string): Error {
    // The two streams arrive in no fixed order, so a page of usage could push the cause out of sight.
    const lines = (this.errors.trim() || this.output.trim()).split('\n').slice(-LINES_SHOWN);
    return new Error([`${basename(this.program)} ${what}:`, ...lines].join('\n  '));
  }

  /** Kills it. What these servers store is either thrown away or safe against a crash. */
  async stop(): Promise<void> {
    this.child.stdin.destroy();
    await this.ended;
  }
}

/** Servers read their settings from variables too (`ETCD_*`, `TEMPORAL_*`, `KUBECONFIG`), so they inherit only these. */
export function bareEnvironment(): NodeJS.ProcessEnv {
  const { PATH, TMPDIR, GOGC } = process.env;
  return { PATH, TMPDIR, GOGC };
}

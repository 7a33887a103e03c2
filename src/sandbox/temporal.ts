import { mkdir } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { bareEnvironment, Daemon, type Log } from './daemon.js';
import { despitePortClashes, freePort, isPortClash, LOOPBACK } from './ports.js';
import { findTool } from './tools/find.js';

export interface TemporalOptions {
  /** Where workflows are kept. Without it they are in memory, and a restart forgets them. */
  dbFile?: string;
  port?: number;
  /** Whether to serve the web UI. True by default. */
  ui?: boolean;
  /** More arguments for `temporal server start-dev`. */
  args?: string[];
  log?: Log;
}

export interface Temporal {
  /** `host:port`, as `TEMPORAL_ADDRESS` takes it. */
  address: string;
  uiUrl: string | undefined;
  /** Kills the server, and starts it again on the same ports. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export class PortInUse extends Error {
  override readonly name = 'PortInUse';
}

/** The banner comes once the server answers. Unlike an open port, it cannot be another server's. */
const BANNER = /Metrics:\s+http/;

/** Starts Temporal's development server, at its default settings, on loopback. */
export async function startTemporal(options: TemporalOptions = {}): Promise<Temporal> {
  const { dbFile, ui = true, log } = options;
  const program = await findTool('temporal', { log });
  if (dbFile) await mkdir(dirname(dbFile), { recursive: true, mode: 0o700 });
  return despitePortClashes(async () => {
    const port = options.port || (await freePort());
    const uiPort = ui ? await freePort() : undefined;
    const args = [
      ...['server', 'start-dev', '--disable-config-file', '--env-file=/dev/null'],
      ...[`--ip=${LOOPBACK}`, `--port=${port}`, uiPort ? `--ui-port=${uiPort}` : '--headless'],
      ...(dbFile ? [`--db-filename=${resolve(dbFile)}`] : []),
      ...(options.args ?? []),
    ];
    let daemon = await launch(program, args);
    return {
      address: `${LOOPBACK}:${port}`,
      uiUrl: uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined,
      async restart() {
        await daemon.stop();
        daemon = await launch(program, args);
      },
      stop: () => daemon.stop(),
    };
  }).catch((error: unknown) => {
    if (!options.port || !isPortClash(error)) throw error;
    throw new PortInUse(`Temporal cannot start: port ${options.port} of ${LOOPBACK} is in use.`, { cause: error });
  });
}

async function launch(program: string, args: string[]): Promise<Daemon> {
  const daemon = new Daemon(program, args, { env: bareEnvironment() });
  try {
    await daemon.until(() => BANNER.test(daemon.output));
    return daemon;
  } catch (error) {
    await daemon.stop();
    throw error;
  }
}

import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterAccess, type ReleaseName } from '../client/cluster.js';
import { shortDigest } from '../plan/names.js';
import { startTemporal } from '../sandbox/temporal.js';
import { startWorker } from '../worker.js';
import { loadBlueprints } from './connect.js';
import type { Flags } from './flags.js';
import { installRuntime } from './runtime.js';
import { note } from './view/terminal.js';

export interface Embedded {
  address: string;
  stop(): Promise<void>;
}

/** Who serves a database file. */
interface Claim {
  pid: number;
  address?: string;
  uiUrl?: string;
}

/**
 * Runs Temporal and a worker for one release. The database is found again by cluster and release, so that the same
 * command resumes the same run. If another process is serving it, that server is used.
 */
export async function startEmbedded(release: ReleaseName, flags: Flags): Promise<Embedded> {
  const folder = await folderOf(release, flags);
  const claimFile = join(folder, 'server.json');
  const serving = await claim(claimFile);
  if (serving?.address) {
    process.env.TEMPORAL_UI_URL = serving.uiUrl;
    return { address: serving.address, stop: () => Promise.resolve() };
  }
  installRuntime({ logLevel: 'error', logFormat: 'text' });
  const temporal = await startTemporal({ dbFile: join(folder, 'temporal.db'), log: note });
  const { address, uiUrl } = temporal;
  process.env.TEMPORAL_UI_URL = uiUrl;
  const { kubeconfig, context, taskQueue } = flags;
  const worker = await startWorker({
    address,
    kubeconfig,
    context,
    taskQueue,
    blueprints: await loadBlueprints(flags),
  });
  await writeFile(claimFile, JSON.stringify({ pid: process.pid, address, uiUrl } satisfies Claim));
  return {
    address,
    async stop() {
      await worker.stop();
      await temporal.stop();
      await rm(claimFile, { force: true });
    },
  };
}

async function folderOf(name: ReleaseName, { kubeconfig, context }: Flags): Promise<string> {
  const cluster = new ClusterAccess({ kubeconfig, context });
  const [release, identity] = [cluster.refer(name), (await cluster.identity()) ?? cluster.kube.server];
  cluster.close();
  const home = join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'falsework');
  const folder = join(
    process.env.FALSEWORK_STATE || home,
    shortDigest(identity, 16),
    encodeURIComponent(`${release.namespace}.${release.name}`),
  );
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** Claims the file for this process, or returns the claim of a live one once that is serving. */
async function claim(file: string): Promise<Claim | undefined> {
  for (let unreadable = 0; ; await sleep(100)) {
    const isOurs = await writeFile(file, JSON.stringify({ pid: process.pid }), { flag: 'wx' }).then(
      () => true,
      (error: NodeJS.ErrnoException) => (error.code === 'EEXIST' ? false : Promise.reject(error)),
    );
    if (isOurs) return undefined;
    const other = await readFile(file, 'utf8')
      .then((text) => JSON.parse(text) as Claim)
      .catch(() => undefined);
    if (other ? !(await isAlive(other)) : ++unreadable > 5) await rm(file, { force: true });
    else if (other?.address) return other;
  }
}

/** A process ID may have been given to another since, so a server must also answer. */
async function isAlive({ pid, uiUrl }: Claim): Promise<boolean> {
  try {
    process.kill(pid, 0);
    if (uiUrl) await fetch(uiUrl, { method: 'HEAD', signal: AbortSignal.timeout(5000) });
    return pid !== process.pid;
  } catch {
    return false;
  }
}

import { packaged } from '../packaged.js';
import { Daemon } from '../sandbox/daemon.js';

/** A worker in a process of its own, which a demo can kill. */
export async function spawnWorker(env: NodeJS.ProcessEnv, args: string[] = []): Promise<Daemon> {
  const worker = new Daemon(process.execPath, [packaged('dist/cli/main.js'), 'worker', ...args], {
    env: { PATH: process.env.PATH, ...env },
  });
  await worker.until(() => worker.output.includes('Worker ready'));
  return worker;
}

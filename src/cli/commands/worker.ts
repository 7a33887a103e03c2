import { setFlagsFromString } from 'node:v8';
import { startWorker, type RunningWorker } from '../../worker.js';
import { workerOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { serveHealth } from '../listen.js';
import { installRuntime } from '../runtime.js';
import { interruption } from '../view/terminal.js';

export async function worker(flags: Flags): Promise<void> {
  // With memory to spare, V8 lets a heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=50');
  const logger = installRuntime(flags);
  const started: RunningWorker[] = [];
  if (flags.health) await serveHealth(flags.health, () => started.some((each) => each.isPolling()));
  const running = await startWorker({ ...(await workerOptionsOf(flags)), notify: flags.notify });
  started.push(running);
  const signal = interruption();
  logger.info('Worker ready', { queue: running.taskQueue, temporal: running.temporalAddress, cluster: running.server });
  await Promise.race([running.done, signal]);
  logger.info('Worker stopping');
  await running.stop();
}

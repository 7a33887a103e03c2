import { clientOf, launchWorker, temporal, unique } from '../support/index.js';
import { startProxy } from './proxy.js';

/** A worker process behind a proxy of its own. `intercept` is also given the worker. */
export async function workerBehind(intercept, taskQueue = unique('queue')) {
  const worker = {};
  const proxy = await startProxy((request, forward) => intercept(request, forward, worker));
  const process = await launchWorker({ taskQueue, env: { KUBECONFIG: proxy.kubeconfig } });
  return Object.assign(worker, process, { proxy });
}

/** Workers on a task queue of their own. One that is killed is replaced. */
export class Crew {
  readonly taskQueue = unique('queue');
  readonly client = clientOf({ taskQueue: this.taskQueue, temporal });
  private readonly hired = [];
  private readonly ready = new Set();

  constructor(private readonly intercept) {}

  async start(size) {
    await Promise.all(Array.from({ length: size }, () => this.hire()));
    return this;
  }

  /** Returns whether another worker was ready. */
  kill(worker) {
    void worker.kill('SIGKILL');
    if (this.ready.delete(worker)) void this.hire();
    return this.ready.size > 0;
  }

  async stop() {
    for (const worker of await Promise.all(this.hired)) {
      await worker.kill();
      worker.proxy.stop();
    }
  }

  private hire() {
    const intercept = async (request, forward, worker) => {
      // A worker may begin its work before its first line of output has been read.
      if (request.isWrite && !worker.kill) await hiring;
      return this.intercept(request, forward, worker);
    };
    const hiring = workerBehind(intercept, this.taskQueue).then((worker) => (this.ready.add(worker), worker));
    this.hired.push(hiring);
    return hiring;
  }
}

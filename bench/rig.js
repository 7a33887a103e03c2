import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Daemon } from '../dist/sandbox/daemon.js';
import { findTool, startSandbox } from '../dist/sandbox/index.js';
import { freePort } from '../dist/sandbox/ports.js';
import { CLI, CONTENDERS } from './contenders.js';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A sandbox with a worker, and the means to time commands against it. */
export class Rig {
  #count = 0;
  home = mkdtempSync(join(tmpdir(), 'falsework-bench-'));

  async start() {
    this.sandbox = await startSandbox({ ui: false });
    this.env = {
      PATH: [dirname(await findTool('helm')), process.env.PATH].join(delimiter),
      HOME: this.home,
      ...this.sandbox.env,
    };
    await this.restartWorker();
    return this;
  }

  async restartWorker() {
    await this.#stopWorker();
    this.metrics = `127.0.0.1:${await freePort()}`;
    this.worker = new Daemon(process.execPath, [CLI, 'worker', '--metrics', this.metrics], { env: this.env });
    await this.worker.until(() => this.worker.output.includes('Worker ready'));
    const { worker } = this;
    // A measurement would otherwise wait for a dead worker for ever.
    void worker.ended.then(() => {
      if (this.worker === worker) throw worker.failure('ended by itself');
    });
  }

  async #stopWorker() {
    const { worker } = this;
    this.worker = undefined;
    await worker?.stop();
  }

  /** `VmRSS` is the worker's memory now and `VmHWM` its peak, in MB. */
  memory(field) {
    const status = readFileSync(`/proc/${this.worker.pid}/status`, 'utf8');
    return Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024);
  }

  async openWatches() {
    const text = await (await fetch(`http://${this.metrics}/metrics`)).text();
    return Number(/^falsework_open_watches\S* (\d+)/m.exec(text)[1]);
  }

  /** A namespace in which pods can start at once. */
  async namespace() {
    const { kube } = this.sandbox.cluster;
    const name = `bench-${this.#count++}`;
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    while (!(await kube.get({ apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', namespace: name })))
      await sleep(20);
    return name;
  }

  /** Returns a function that runs a contender on these steps, and gives the seconds that it took. */
  async prepare(contender, steps) {
    const folder = mkdtempSync(join(this.home, 'run-'));
    const job = CONTENDERS[contender]({
      steps,
      folder,
      namespace: await this.namespace(),
      cluster: this.sandbox.cluster,
    });
    return job && (() => this.time(job.commands, job.env));
  }

  async time(commands, env = {}) {
    // What the last run set going in the controllers is not this one's to pay for.
    await sleep(500);
    const started = performance.now();
    for (const [program, ...args] of commands)
      await promisify(execFile)(program, args, { env: { ...this.env, ...env }, maxBuffer: 2 ** 26 });
    return (performance.now() - started) / 1000;
  }

  async stop() {
    await this.#stopWorker();
    await this.sandbox?.stop();
    rmSync(this.home, { recursive: true, force: true });
  }
}

import { delimiter, dirname } from 'node:path';
import { packaged } from '../../packaged.js';
import { shellWord } from '../../protocol/text.js';
import { findTool, startClusters, startSandbox, type Sandbox, type SandboxOptions } from '../../sandbox/index.js';
import { startWorker, type RunningWorker, type WorkerOptions } from '../../worker.js';
import { workerOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { installRuntime } from '../runtime.js';
import { interruption, note, print } from '../view/terminal.js';

interface Started extends Omit<Sandbox, 'cluster' | 'env'> {
  env: Record<string, string>;
  /** Each worker has the credentials of its own cluster, and no other. */
  workers: Pick<WorkerOptions, 'kubeconfig' | 'taskQueue'>[];
  description: string;
}

export async function sandbox(flags: Flags): Promise<void> {
  const options = { ...(await workerOptionsOf(flags)), helm: () => findTool('helm') };
  installRuntime({ logLevel: 'warn', logFormat: 'text' });
  note('Starting Temporal and Kubernetes. The nodes are simulated: no container runs.');
  const settings = { nodes: flags.nodes, imageRoot: flags.imageRoot ?? packaged('examples/curve/image'), log: note };
  const started = await (flags.clusters ? startMany(flags.clusters, settings) : startOne(settings));
  const workers: RunningWorker[] = [];
  try {
    const { env, temporal, description } = started;
    for (const own of started.workers)
      workers.push(await startWorker({ ...options, address: temporal.address, ...own }));
    const PATH = await pathWithPrograms();
    const signal = interruption();
    note(`The sandbox is up, with ${description}. Temporal's UI is at ${temporal.uiUrl}. In another terminal:\n`);
    for (const [name, value] of Object.entries({ ...env, PATH, TEMPORAL_UI_URL: temporal.uiUrl ?? '' })) {
      print(`export ${name}=${shellWord(value)}`);
    }
    note(
      '\nThere, "falsework ui" shows its releases in a browser. Ctrl-C stops the sandbox, and deletes all that is in it.',
    );
    await Promise.race([...workers.map(({ done }) => done), signal]);
  } finally {
    await Promise.allSettled(workers.map((worker) => worker.stop()));
    await started.stop();
  }
}

/** Adds the programs that the manual's examples run. It is spelt out, since scripts read these lines without a shell. */
async function pathWithPrograms(): Promise<string> {
  const programs = await Promise.allSettled([
    findTool('temporal'),
    ...(['kubectl', 'helm'] as const).map((name) => findTool(name, { log: note })),
  ]);
  const folders = programs.flatMap((each) => (each.status === 'fulfilled' ? [dirname(each.value)] : []));
  return [...new Set([...(process.env.PATH?.split(delimiter) ?? []), ...folders])].join(delimiter);
}

async function startOne(options: SandboxOptions): Promise<Started> {
  const started = await startSandbox(options);
  return { ...started, workers: [{ kubeconfig: started.cluster.kubeconfig }], description: 'a worker' };
}

async function startMany(count: number, options: SandboxOptions): Promise<Started> {
  const started = await startClusters(count, options);
  const names = [...started.clusters.keys()];
  return {
    ...started,
    env: { ...started.env, FALSEWORK_TASK_QUEUE: names[0] ?? '' },
    workers: [...started.clusters].map(([taskQueue, { kubeconfig }]) => ({ kubeconfig, taskQueue })),
    description: `the contexts ${names.join(', ')}. Each has a worker, on the task queue of its name`,
  };
}

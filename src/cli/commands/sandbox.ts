import { findTool, startSandbox } from '../../sandbox/index.js';
import { startWorker } from '../../worker.js';
import { workerOptionsOf } from '../connect.js';
import { packaged } from '../../packaged.js';
import type { Flags } from '../flags.js';
import { installRuntime } from '../runtime.js';
import { interruption } from '../signals.js';
import { note, print } from '../view/terminal.js';

export async function sandbox(flags: Flags): Promise<void> {
  const options = await workerOptionsOf(flags);
  installRuntime({ logLevel: 'warn', logFormat: 'text' });
  note('Starting Temporal and a Kubernetes control plane. The nodes are simulated: no container runs.');
  const started = await startSandbox({
    nodes: flags.nodes,
    imageRoot: flags.imageRoot ?? packaged('examples/curve/image'),
    log: note,
  });
  try {
    const { env, temporal, cluster } = started;
    const worker = await startWorker({
      ...options,
      helm: () => findTool('helm'),
      address: temporal.address,
      kubeconfig: cluster.kubeconfig,
    });
    const signal = interruption();
    note(`The sandbox is up, with a worker. Temporal's UI is at ${temporal.uiUrl}. In another terminal:\n`);
    for (const [name, value] of Object.entries({ ...env, TEMPORAL_UI_URL: temporal.uiUrl ?? '' })) {
      print(`export ${name}=${/^[\w/:.-]+$/.test(value) ? value : `'${value.replaceAll("'", String.raw`'\''`)}'`}`);
    }
    note('\nCtrl-C stops it, and deletes all that is in it.');
    await Promise.race([worker.done, signal]);
    await worker.stop();
  } finally {
    await started.stop();
  }
}

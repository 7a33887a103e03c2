import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '../../index.js';
import type { Kube } from '../../kube/kube.js';
import { packaged } from '../../packaged.js';
import type { KubeObject } from '../../protocol/objects.js';
import { refuse } from '../../protocol/problems.js';
import { count } from '../../protocol/text.js';
import { Daemon } from '../../sandbox/daemon.js';
import { ANNOTATIONS, startSandbox, type PodRule, type Sandbox } from '../../sandbox/index.js';
import { follow } from '../follow.js';
import { note, print } from '../view/terminal.js';

const NAMESPACE = 'curve';
const SYNC = 'curve-sync-config';
const PACE: PodRule[] = [
  { match: '^prepare-chunkfile', readyAfter: '4s' },
  { match: '', readyAfter: '1s' },
];

export async function demo(name = 'curve'): Promise<void> {
  if (name === 'rollout') return (await import('./demo-rollout.js')).demoRollout();
  if (name === 'fleet') return (await import('./demo-fleet.js')).demoFleet();
  if (name !== 'curve') refuse(`the demos are curve, rollout and fleet, and not "${name}"`);
  note('Starting Temporal and a real Kubernetes control plane. Its nodes are simulated: no container runs.');
  const sandbox = await startSandbox({ imageRoot: packaged('examples/curve/image'), log: note });
  process.env.TEMPORAL_UI_URL = sandbox.temporal.uiUrl;
  const workers: Daemon[] = [];
  try {
    await perform(sandbox, async () => {
      const worker = await spawnWorker(sandbox.env);
      workers.push(worker);
      return worker;
    });
  } finally {
    await Promise.all(workers.map((worker) => worker.stop()));
    await sandbox.stop();
  }
}

async function perform({ cluster, temporal }: Sandbox, startWorker: () => Promise<Daemon>): Promise<void> {
  const { kube, kubeconfig } = cluster;
  await kube.create({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: NAMESPACE, annotations: { [ANNOTATIONS.pods]: JSON.stringify(PACE) } },
  });
  const first = await startWorker();
  note('Deploying a Curve block cluster, examples/curve/block.yaml.');
  const run = await createClient({ kubeconfig, address: temporal.address, payloadKeys: [] }).startDeploy(
    { files: [packaged('examples/curve/block.yaml')] },
    { namespace: NAMESPACE },
  );

  const names = async (kind: string): Promise<string[]> =>
    (await list(kube, kind)).map(({ metadata }) => metadata.name);
  const accident = async (say: (text: string) => void): Promise<void> => {
    while (!(await names('Deployment')).some((name) => name.startsWith('curve-mds'))) await sleep(100);
    await first.stop();
    const isThere = (await names('Deployment')).includes(SYNC);
    say(
      `Killed the worker with SIGKILL, midway. Deployment ${SYNC} is ${isThere ? 'still there' : 'gone'}. Starting another worker.`,
    );
    await startWorker();
  };
  await follow(run, {}, accident);

  const [deployments, jobs, pods] = await Promise.all([names('Deployment'), names('Job'), list(kube, 'Pod')]);
  const jobPods = pods.filter(({ metadata }) => metadata.ownerReferences?.[0]?.kind === 'Job');
  print(
    `The cluster has ${count(deployments.length, 'Deployment')}, and ${count(jobs.length, 'Job')} that ran ${count(jobPods.length, 'pod')}.`,
  );
  if (deployments.includes(SYNC)) throw new Error(`Deployment ${SYNC} is still there.`);
  print(`Deployment ${SYNC} is gone. The deploy finished and cleaned up, although its worker was killed.`, 'green');
}

function list(kube: Kube, kind: string): Promise<KubeObject[]> {
  const apiVersion = { Deployment: 'apps/v1', Job: 'batch/v1' }[kind] ?? 'v1';
  return kube.list({ apiVersion, kind, namespace: NAMESPACE, metadataOnly: true });
}

/** A worker in a process of its own, which a demo can kill. */
export async function spawnWorker(env: NodeJS.ProcessEnv, args: string[] = []): Promise<Daemon> {
  const worker = new Daemon(process.execPath, [packaged('dist/cli/main.js'), 'worker', ...args], {
    env: { PATH: process.env.PATH, ...env },
  });
  await worker.until(() => worker.output.includes('Worker ready'));
  return worker;
}

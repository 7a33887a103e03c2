import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, RolloutFailed, type RolloutHandle, type RolloutProgress } from '../../index.js';
import { packaged } from '../../packaged.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';
import type { Daemon } from '../../sandbox/daemon.js';
import {
  ANNOTATIONS,
  startClusters,
  type Cluster,
  type MultiClusterSandbox,
  type PodRule,
} from '../../sandbox/index.js';
import { followRollout } from '../follow.js';
import { rolloutTable } from '../view/rollout.js';
import { note, print, table } from '../view/terminal.js';
import { spawnWorker } from './demo.js';

type Deployment = KubeObject<{ template: { spec: { containers: { image: string }[] } } }, { readyReplicas?: number }>;

const NAMESPACE = 'shop';
const WEB = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: NAMESPACE, name: 'web' };
const [GOOD, BAD] = ['v1', 'v2'];
const SLOW: PodRule = { match: '', readyAfter: '1s' };
const CRASHING: PodRule = { match: '', image: `:${BAD}$`, fail: 'crash' };

export async function demoRollout(): Promise<void> {
  note('Starting Temporal and three real Kubernetes control planes. Their nodes are simulated: no container runs.');
  const sandbox = await startClusters(3, { nodes: ['node1'], log: note });
  process.env.TEMPORAL_UI_URL = sandbox.temporal.uiUrl;
  const workers: Daemon[] = [];
  const killWorkers = (): Promise<unknown> => Promise.all(workers.splice(0).map((worker) => worker.stop()));
  const startWorkers = (): Promise<unknown> =>
    Promise.all(
      [...sandbox.clusters].map(async ([name, { kubeconfig }]) =>
        workers.push(await spawnWorker({ ...sandbox.env, KUBECONFIG: kubeconfig }, ['--task-queue', name])),
      ),
    );
  try {
    await startWorkers();
    await perform(sandbox, { killWorkers, startWorkers });
  } finally {
    await killWorkers();
    await sandbox.stop();
  }
}

async function perform(
  { clusters, env, temporal }: MultiClusterSandbox,
  { killWorkers, startWorkers }: Record<'killWorkers' | 'startWorkers', () => Promise<unknown>>,
): Promise<void> {
  const [[taskQueue, staging]] = [...clusters] as [[string, Cluster]];
  const client = createClient({ kubeconfig: env.KUBECONFIG, address: temporal.address, taskQueue, payloadKeys: [] });
  const ship = (tag: string): Promise<RolloutHandle> =>
    client.rollouts.start({ files: [packaged('examples/rollout/rollout.yaml')] }, { params: { tag } });
  for (const cluster of clusters.values()) await setPods(cluster, [SLOW]);

  note(`\nRolling out ${GOOD} with examples/rollout/rollout.yaml: first staging, then two production clusters.`);
  print(rolloutTable(await followRollout(await ship(GOOD))).join('\n'));

  note(`\nRolling out ${BAD}, which has a fault that shows only after a while.`);
  const run = await ship(BAD);
  const accidents = async (say: (text: string) => void): Promise<void> => {
    await until(run, ({ waves }) => waves.at(-1)?.state === 'baking');
    await setPods(staging, [CRASHING, SLOW]);
    for (const pod of await staging.kube.list({ apiVersion: 'v1', kind: 'Pod', namespace: NAMESPACE }))
      await staging.kube.delete(refOf(pod));
    say(`Production is baking, and is healthy. In staging, which had passed, ${BAD} now begins to crash.`);

    await until(run, ({ targets }) => targets.some(({ undo }) => undo?.state === 'running'));
    await killWorkers();
    say('Killed all three workers with SIGKILL, midway through the undo. Starting three others.');
    await startWorkers();
  };
  const end = await followRollout(run, accidents).catch((error: unknown) => error);
  if (!(end instanceof RolloutFailed)) throw new Error(`The Rollout of ${BAD} was to fail.`, { cause: end });
  print(rolloutTable(end.progress).join('\n'));

  const rows = await Promise.all([...clusters].map(async ([name, cluster]) => [name, ...(await webOf(cluster))]));
  print(['', ...table([['CLUSTER', 'IMAGE', 'READY PODS'], ...rows])].join('\n'));
  if (rows.some(([, image, ready]) => !image?.endsWith(`:${GOOD}`) || ready === '0'))
    throw new Error(`Not every cluster is back on ${GOOD}.`);
  print(`All three clusters are back on ${GOOD}, last wave first, although their workers were killed.`, 'green');
}

async function until(run: RolloutHandle, isSo: (progress: RolloutProgress) => boolean): Promise<void> {
  for (; ; await sleep(100)) {
    const progress = await run.progress().catch(() => undefined);
    if (progress && isSo(progress)) return;
    if (progress && /succeeded|failed|cancelled/.test(progress.phase)) throw new Error('The Rollout ended too early.');
  }
}

function setPods({ kube }: Cluster, rules: PodRule[]): Promise<unknown> {
  const metadata = { name: NAMESPACE, annotations: { [ANNOTATIONS.pods]: JSON.stringify(rules) } };
  return kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata }, { fieldManager: 'demo' });
}

async function webOf({ kube }: Cluster): Promise<string[]> {
  const web = await kube.get<Deployment>(WEB);
  return [web?.spec?.template.spec.containers[0]?.image ?? '', String(web?.status?.readyReplicas ?? 0)];
}

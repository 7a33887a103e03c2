import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { kubeconfigOf } from './access.js';
import { startCluster, type Cluster, type ClusterOptions } from './cluster.js';
import { makeScratch } from './scratch.js';
import { startTemporal, type Temporal, type TemporalOptions } from './temporal.js';

export type SandboxOptions = ClusterOptions & TemporalOptions;

export interface Sandbox {
  cluster: Cluster;
  temporal: Temporal;
  /** What a worker or a client needs in its environment. */
  env: { KUBECONFIG: string; TEMPORAL_ADDRESS: string };
  stop(): Promise<void>;
}

/** Starts a cluster with simulated nodes, and a Temporal server. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const starting = [startCluster(options), startTemporal(options)] as const;
  const stop = async (): Promise<void> => {
    await Promise.allSettled(starting.map(async (part) => (await part).stop()));
  };
  try {
    const [cluster, temporal] = await Promise.all(starting);
    return { cluster, temporal, env: { KUBECONFIG: cluster.kubeconfig, TEMPORAL_ADDRESS: temporal.address }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export interface MultiClusterSandbox extends Omit<Sandbox, 'cluster'> {
  /** By the names of their contexts, which are `cluster-1` and so on. The first is the current one. */
  clusters: Map<string, Cluster>;
}

/** Starts several clusters and one Temporal server. `env` names a kubeconfig that holds them all. */
export async function startClusters(count: number, options: SandboxOptions = {}): Promise<MultiClusterSandbox> {
  const scratch = await makeScratch(join(tmpdir(), 'falsework-contexts-'));
  const starting = [startTemporal(options), ...Array.from({ length: count }, () => startCluster(options))] as const;
  const stop = async (): Promise<void> => {
    await Promise.allSettled(starting.map(async (part) => (await part).stop()));
    await scratch.remove();
  };
  try {
    const [temporal, ...started] = await Promise.all(starting);
    const clusters = new Map(started.map((cluster, index) => [`cluster-${index + 1}`, cluster]));
    const kubeconfig = join(scratch.path, 'kubeconfig');
    await writeFile(kubeconfig, JSON.stringify(kubeconfigOf([...clusters]), null, 2), { mode: 0o600 });
    return { clusters, temporal, env: { KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: temporal.address }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

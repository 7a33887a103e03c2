import { startCluster, type Cluster, type ClusterOptions } from './cluster.js';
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

import { stat } from 'node:fs/promises';
import type { Kube } from '../kube/kube.js';
import { ControlPlane } from './control-plane.js';
import type { Log } from './daemon.js';
import { startDeadEnd } from './dead-end.js';
import { SimulatedNodes } from './nodes/nodes.js';

export interface ClusterOptions {
  /** By default node1, node2 and node3. */
  nodes?: string[];
  /** A directory that stands for the root of every image, for `cat` in a simulated pod. */
  imageRoot?: string;
  /** If false, only etcd and the API server run: no controller manager, no scheduler and no nodes. */
  controllers?: boolean;
  log?: Log;
}

export interface Cluster {
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** The API server's URL. */
  server: string;
  caFile: string;
  token: string;
  kube: Kube;
  addNode(name: string, labels?: Record<string, string>): Promise<void>;
  /** Kills the API server, and starts it again on the same port and data. */
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}

const DEFAULT_NODES = ['node1', 'node2', 'node3'];

/** Starts a real Kubernetes control plane on loopback. Its nodes are simulated, in this process. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { nodes: names = DEFAULT_NODES, imageRoot, controllers = true, log } = options;
  if (imageRoot && !(await stat(imageRoot).catch(() => undefined))?.isDirectory()) {
    throw new Error(`The image root ${imageRoot} is not a directory.`);
  }
  const deadEnd = await startDeadEnd();
  // A simulated pod opens no port, so two on one node never clash.
  const disabledPlugins = ['NodePorts'];
  const plane = await ControlPlane.start({ controllers, disabledPlugins, env: deadEnd.env, log }).catch(
    (error: unknown) => {
      deadEnd.close();
      throw error;
    },
  );
  let nodes: SimulatedNodes | undefined;
  const addNode = async (name: string, labels?: Record<string, string>): Promise<void> => {
    if (!nodes) throw new Error('A cluster without controllers has no nodes.');
    await nodes.add(name, labels);
  };
  const stop = async (): Promise<void> => {
    nodes?.stop();
    await plane.stop();
    deadEnd.close();
  };
  try {
    if (controllers) {
      nodes = await SimulatedNodes.start({ access: plane.access, imageRoot, log });
      for (const name of names) await addNode(name);
    }
  } catch (error) {
    await stop();
    throw error;
  }
  const { kubeconfig, server, caFile, token } = plane.access;
  const restartApiServer = (): Promise<void> => plane.restartApiServer();
  return { kubeconfig, server, caFile, token, kube: plane.kube, addNode, restartApiServer, stop };
}

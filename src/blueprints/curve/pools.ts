import type { V1JobSpec, V1JobStatus } from '@kubernetes/client-node';
import { shortDigest, type BlueprintContext, type KubeObject, type StepInput } from '../../plan/blueprint.js';
import { count } from '../../protocol/text.js';
import { configMap, JOB } from '../shared/objects.js';
import { toolFiles } from './config.js';
import type { Cluster } from './model.js';
import { configFile, curveContainer, hostPod, job } from './pods.js';
import { serviceEndpoints } from './probes.js';
import { AWAIT_CHUNKSERVERS, AWAIT_MDS_LEADER } from './scripts.js';
import { topologyJson } from './topology.js';

/** What a pool tool needs, and no readiness probe can tell. */
interface Precondition {
  script: string;
  args: string[];
}

export const LOGICAL_POOL_JOB = { ...JOB, name: 'provision-logical-pool' };

export function poolStep(cluster: Cluster, pool: 'physical' | 'logical', needs: string[]): StepInput {
  const { root, flavor, namespace, servers } = cluster;
  const name = `provision-${pool}-pool`;
  const block = flavor === 'curvebs';
  // Copysets are placed once, among the chunkservers that are online at that moment.
  const precondition = block && pool === 'logical' ? allChunkservers(cluster) : mdsLeader(cluster);
  const script = configFile(name, `${root}/tools/sbin`, 'wait.sh');
  const wait = curveContainer(cluster, {
    name: 'wait',
    command: ['bash', script.at.mountPath],
    args: precondition.args,
    mounts: [script, ...toolFiles(cluster)],
  });
  const tool = curveContainer(cluster, {
    name: 'pool',
    command: [`${root}/tools/sbin/${block ? 'curvebs-tool' : 'curvefs_tool'}`],
    args: block ? [`-op=create_${pool}pool`, `-cluster_map=${root}/tools/conf/topology.json`] : ['create-topology'],
    mounts: toolFiles(cluster),
  });
  const provision = job({
    name,
    labels: { app: 'curve-pool', curve_cluster: namespace, pool: `${pool}_pool` },
    description: `Creates the ${pool} pool over ${servers.length} servers`,
    pod: hostPod(undefined, [tool], [wait]),
    retries: 2,
    // Makes the Job run again when servers are added.
    podAnnotations: { 'operator.curve.io/topology': shortDigest(topologyJson(cluster)) },
  });
  return { name: `${pool}-pool`, needs, objects: [configMap(name, { 'wait.sh': precondition.script }), provision] };
}

/**
 * mds records each chunkserver's number of peers, its scatter width, when it makes the pool, and refuses a move that
 * would take one more than about 8% above that. In a small pool every server is a peer of all the others that it can be,
 * so each move to a new server is refused. No setting of mds allows more than 12.5%.
 */
export function warnOfAddedServers({ spec, servers }: Cluster, context: BlueprintContext): void {
  const [pool] = (context.facts.pool ?? []) as KubeObject<V1JobSpec, V1JobStatus>[];
  const added = servers.length - Number(pool?.spec?.template.spec?.initContainers?.[0]?.args?.[0]);
  if (!pool?.status?.succeeded || !(added > 0)) return;
  context.warn(
    ['spec', spec.storage ? 'storage' : 'chunkserver'],
    `adds ${count(added, 'chunkserver')} to a pool that exists. Unless the pool is large, Curve moves no copyset to ` +
      'them, so they stay empty and hold no data: it keeps the scatter width that the pool was made with',
  );
}

function mdsLeader({ mds }: Cluster): Precondition {
  return { script: AWAIT_MDS_LEADER, args: serviceEndpoints(mds) };
}

function allChunkservers({ servers }: Cluster): Precondition {
  return { script: AWAIT_CHUNKSERVERS, args: [String(servers.length)] };
}

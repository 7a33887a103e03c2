import { shortDigest, type StepInput } from '../../plan/blueprint.js';
import { configMap } from '../shared/objects.js';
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

function mdsLeader({ mds }: Cluster): Precondition {
  return { script: AWAIT_MDS_LEADER, args: serviceEndpoints(mds) };
}

function allChunkservers({ servers }: Cluster): Precondition {
  return { script: AWAIT_CHUNKSERVERS, args: [String(servers.length)] };
}

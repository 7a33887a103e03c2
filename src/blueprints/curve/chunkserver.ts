import type { KubeObject, StepInput } from '../../plan/blueprint.js';
import { configMap } from '../shared/objects.js';
import { toolSettings } from './config.js';
import { confDirectory, daemon, daemonStep, dataDirectory } from './daemon.js';
import { deviceEnv } from './format.js';
import { portOf, type Cluster, type Server } from './model.js';
import { configFile, HOST_DEVICES, PRIVILEGED } from './pods.js';
import { PROBE_SCRIPTS, serverProbes } from './probes.js';
import { s3File } from './s3.js';
import { CHUNKSERVER_DATA as DATA, START_CHUNKSERVER } from './scripts.js';
import { memberConf, rendered } from './templates.js';

const SHARED = 'chunkserver-all-config';

/** A host directory shares its disk, so files are made as they are needed instead of filling it beforehand. */
const WITHOUT_POOL = {
  'chunkfilepool.enable_get_chunk_from_pool': 'false',
  'walfilepool.enable_get_segment_from_pool': 'false',
};

export function chunkserverStep(cluster: Cluster, needs: string[]): StepInput {
  const shared = configMap(SHARED, {
    'start_chunkserver.sh': START_CHUNKSERVER,
    'cs_client.conf': rendered(cluster, 'cs_client', 'chunkserver'),
  });
  const objects = cluster.servers.flatMap((server) => chunkserver(cluster, server));
  return daemonStep(cluster, 'chunkserver', needs, [shared, ...objects]);
}

function chunkserver(cluster: Cluster, server: Server): KubeObject[] {
  const conf = confDirectory(cluster, 'chunkserver');
  const confName = `curve-chunkserver-conf-${server.id}`;
  const start = configFile(SHARED, `${cluster.root}/tools/sbin`, 'start_chunkserver.sh');
  return [
    configMap(confName, { 'chunkserver.conf': memberConf(cluster, server, server.device ? {} : WITHOUT_POOL) }),
    daemon(cluster, server, {
      ...(server.device && PRIVILEGED),
      command: ['bash', start.at.mountPath],
      args: Object.entries(flags(server, conf)).map(([flag, value]) => `-${flag}=${value}`),
      env: deviceEnv(cluster, server),
      mounts: [
        server.device ? HOST_DEVICES : dataDirectory(cluster, server),
        start,
        configFile(confName, conf, 'chunkserver.conf'),
        configFile(SHARED, conf, 'cs_client.conf'),
        s3File(conf),
        toolSettings(cluster),
        PROBE_SCRIPTS,
      ],
      ...serverProbes(cluster, server, `${DATA}/copysets`),
    }),
  ];
}

function flags(server: Server, conf: string): Record<string, string | number | boolean> {
  return {
    conf: `${conf}/chunkserver.conf`,
    chunkServerIp: server.host.ip,
    chunkServerExternalIp: server.host.ip,
    chunkServerPort: portOf(server),
    enableExternalServer: false,
    chunkFilePoolDir: DATA,
    chunkFilePoolMetaPath: `${DATA}/chunkfilepool.meta`,
    walFilePoolDir: DATA,
    walFilePoolMetaPath: `${DATA}/walfilepool.meta`,
    chunkServerStoreUri: `local://${DATA}`,
    chunkServerMetaUri: `local://${DATA}/chunkserver.dat`,
    copySetUri: `local://${DATA}/copysets`,
    recycleUri: `local://${DATA}/recycler`,
    raftLogUri: `curve://${DATA}/copysets`,
    raftSnapshotUri: `curve://${DATA}/copysets`,
    raft_sync: true,
    raft_sync_meta: true,
    raft_sync_segments: true,
    raft_use_fsync_rather_than_fdatasync: false,
    raft_max_segment_size: 8388608,
    raft_max_install_snapshot_tasks_num: 1,
    bthread_concurrency: 18,
    graceful_quit_on_sigterm: true,
  };
}

import type { StepInput } from '../../plan/blueprint.js';
import { daemonsOf, distinctHosts, type Cluster } from './model.js';
import { objectName } from './names.js';
import { curveContainer, hostDirectory, hostPod, job, PRIVILEGED } from './pods.js';

// Only the daemons' own folders go, in case the directory is shared with something else.
const WIPE = 'rm -rf /host/{data,logs}/{etcd,mds,chunkserver,metaserver,snapshotclone}-*';

export function cleanupStep(cluster: Cluster): StepInput {
  const { dataDir, logDir, namespace } = cluster;
  const container = curveContainer(cluster, {
    ...PRIVILEGED,
    name: 'cleanup',
    command: ['bash', '-c', WIPE],
    mounts: [hostDirectory('data', dataDir, '/host/data'), hostDirectory('logs', logDir, '/host/logs')],
  });
  const objects = distinctHosts(daemonsOf(cluster)).map((host) =>
    job({
      name: objectName(`cluster-cleanup-job-${host.name}`),
      labels: { app: 'cleanup', namespace },
      description: `Wipes Curve's folders in ${dataDir} and ${logDir} on ${host.name}`,
      pod: hostPod(host, [container]),
      retries: 2,
    }),
  );
  return { name: 'cleanup', description: "Wipes the daemons' data and logs from the hosts", onDestroy: true, objects };
}

import { basename } from 'node:path/posix';
import type { V1EnvVar } from '@kubernetes/client-node';
import { shortDigest, type KubeObject, type StepInput } from '../../plan/blueprint.js';
import { configMap } from '../shared/objects.js';
import { dataDirectory } from './daemon.js';
import type { Cluster, Server } from './model.js';
import { objectName } from './names.js';
import { configFile, curveContainer, HOST_DEVICES, hostDirectory, hostPod, job, PRIVILEGED } from './pods.js';
import { CHUNKSERVER_DATA, FORMAT } from './scripts.js';

const SCRIPT = 'format-chunkfile-conf';
const DEFAULT_PERCENTAGE = 80;

export function formatJobName({ id }: Server): string {
  return objectName(`prepare-chunkfile-${id}`);
}

/** The label ties a filesystem to one chunkserver of one cluster, in the 16 bytes that ext4 allows. */
export function deviceEnv({ namespace }: Cluster, { id, device }: Server): V1EnvVar[] {
  if (!device) return [];
  return [
    { name: 'DEVICE', value: device.name },
    { name: 'LABEL', value: `curve-${shortDigest(`${namespace}/${id}`, 10)}` },
  ];
}

export function formatStep(cluster: Cluster, needs: string[]): StepInput {
  return {
    name: 'format',
    needs,
    description: "Prepares each chunkserver's storage, once",
    run: 'once',
    timeout: '24h',
    objects: [configMap(SCRIPT, { 'format.sh': FORMAT }), ...cluster.servers.map((each) => formatJob(cluster, each))],
  };
}

function formatJob(cluster: Cluster, server: Server): KubeObject {
  const { device, host } = server;
  const script = configFile(SCRIPT, `${cluster.root}/tools/sbin`, 'format.sh');
  const directory = dataDirectory(cluster, server);
  const storage = device
    ? {
        ...PRIVILEGED,
        env: [
          ...deviceEnv(cluster, server),
          { name: 'PERCENTAGE', value: String(device.percentage ?? DEFAULT_PERCENTAGE) },
          { name: 'WIPE', value: String(device.wipe ?? false) },
        ],
        mounts: [
          script,
          HOST_DEVICES,
          ...(device.mountPath ? [hostDirectory('data', device.mountPath, CHUNKSERVER_DATA)] : []),
        ],
      }
    : { mounts: [script, directory] };
  return job({
    name: formatJobName(server),
    labels: {
      app: 'prepare-chunkfile',
      curve_cluster: cluster.namespace,
      node: objectName(host.name),
      ...(device && { device: objectName(basename(device.name)) }),
    },
    description: device
      ? `Formats ${device.name} on ${host.name}${device.wipe ? ', erasing what it holds' : ''}`
      : `Prepares the directory ${directory.volume.hostPath?.path} on ${host.name}`,
    pod: hostPod(host, [
      curveContainer(cluster, { name: 'format', command: ['bash', script.at.mountPath], ...storage }),
    ]),
    // A refusal would only be repeated. The next deploy resumes unfinished work.
    retries: 0,
  });
}

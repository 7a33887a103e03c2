import type { SecretRef, StepInput } from '../../plan/blueprint.js';
import { configMap, secret, singleton } from '../shared/objects.js';
import { grafanaPaths } from './grafana.js';
import type { Cluster } from './model.js';
import { configFile, curveContainer, hostPod, type Mount } from './pods.js';
import { s3Of } from './spec.js';
import { addresses, etcdMembers, rendered, SYNC_STEP, templatePaths } from './templates.js';
import { topologyJson } from './topology.js';

const SYNC_NAME = 'curve-sync-config';
const S3_SECRET = 'curve-s3-conf';

const LOGROTATE = `/logs/* {
    size 10M
    rotate 5
    compress
    copytruncate
    missingok
    notifempty
}
`;

/** An idle pod of Curve's image, there only so that the image's templates can be read. */
export function syncStep(cluster: Cluster): StepInput {
  const helper = curveContainer(cluster, {
    name: 'helper',
    command: ['bash', '-c', 'trap exit TERM; while true; do sleep 60 & wait; done'],
  });
  const paths = [...templatePaths(cluster), ...(cluster.monitoring ? grafanaPaths(cluster) : [])];
  return {
    name: SYNC_STEP,
    description: "Reads the configuration templates out of Curve's image",
    temporary: true,
    objects: [singleton(SYNC_NAME, { app: SYNC_NAME, curve: cluster.flavor }, hostPod(cluster.hosts[0], [helper]))],
    capture: { from: SYNC_NAME, container: helper.name, paths },
  };
}

/** What more than one component reads. */
export function configStep(cluster: Cluster): StepInput {
  const objects = [
    configMap('etcd-endpoints-override', {
      etcdEndpoints: etcdMembers(cluster),
      clusterEtcdAddr: addresses(cluster.etcd, 'client'),
    }),
    configMap('mds-endpoints-override', { mdsEndpoints: addresses(cluster.mds) }),
    configMap('topology-json-conf', { 'topology.json': topologyJson(cluster) }),
    configMap('tools-conf', { 'tools.conf': rendered(cluster, 'tools', 'tools') }),
    configMap('log-conf', { 'logrotate.conf': LOGROTATE }),
  ];
  if (cluster.flavor === 'curvebs') {
    objects.push(secret(S3_SECRET, { 's3.conf': rendered(cluster, 's3', 'chunkserver', s3Settings(cluster)) }));
  }
  return { name: 'config', needs: [SYNC_STEP], objects };
}

function s3Settings({ spec }: Cluster): Record<string, string | SecretRef> {
  const { ak, sk, nosAddress, bucketName } = s3Of(spec);
  // The last two settings each have another name in some releases of Curve.
  return {
    ...(ak && { 's3.ak': ak }),
    ...(sk && { 's3.sk': sk }),
    ...(nosAddress && { 's3.endpoint': nosAddress, 's3.nos_address': nosAddress }),
    ...(bucketName && { 's3.bucket_name': bucketName, 's3.snapshot_bucket_name': bucketName }),
  };
}

export function s3File(directory: string): Mount {
  return {
    volume: { name: S3_SECRET, secret: { secretName: S3_SECRET } },
    at: { mountPath: `${directory}/s3.conf`, subPath: 's3.conf', readOnly: true },
  };
}

/** What Curve's command-line tools look for. */
export function toolFiles({ root, flavor }: Cluster): Mount[] {
  return [
    configFile('topology-json-conf', `${root}/tools/conf`, 'topology.json'),
    configFile('tools-conf', flavor === 'curvebs' ? '/etc/curve' : '/etc/curvefs', 'tools.conf'),
  ];
}

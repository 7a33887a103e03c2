import type { StepInput } from '../../plan/blueprint.js';
import { configMap, singleton } from '../shared/objects.js';
import { grafanaFiles } from './grafana.js';
import type { Cluster } from './model.js';
import { configFile, curveContainer, hostPod, type Mount } from './pods.js';
import { probeScripts } from './probes.js';
import { s3Secret } from './s3.js';
import { addresses, etcdMembers, rendered, SYNC_STEP, templatePaths } from './templates.js';
import { topologyJson } from './topology.js';

const SYNC_NAME = 'curve-sync-config';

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
  const files = { paths: templatePaths(cluster), ...(cluster.monitoring && { optional: grafanaFiles(cluster) }) };
  return {
    name: SYNC_STEP,
    description: "Reads the configuration templates out of Curve's image",
    temporary: true,
    objects: [singleton(SYNC_NAME, { app: SYNC_NAME, curve: cluster.flavor }, hostPod(cluster.hosts[0], [helper]))],
    capture: { from: SYNC_NAME, container: helper.name, ...files },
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
    probeScripts(),
    ...(cluster.flavor === 'curvebs' ? [s3Secret(cluster)] : []),
  ];
  return { name: 'config', needs: [SYNC_STEP], objects };
}

/** What Curve's command-line tools look for. */
export function toolFiles({ root, flavor }: Cluster): Mount[] {
  return [
    configFile('topology-json-conf', `${root}/tools/conf`, 'topology.json'),
    configFile('tools-conf', flavor === 'curvebs' ? '/etc/curve' : '/etc/curvefs', 'tools.conf'),
  ];
}

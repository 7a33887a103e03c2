import type { KubeObject, StepInput } from '../../plan/blueprint.js';
import { configMap, singleton } from '../shared/objects.js';
import { grafanaFiles } from './grafana.js';
import type { Cluster } from './model.js';
import { configFile, configFolder, curveContainer, hostPod, type Mount } from './pods.js';
import { probeScripts } from './probes.js';
import { s3Secret } from './s3.js';
import { addresses, etcdMembers, rendered, SYNC_STEP, templatePaths } from './templates.js';
import { topologyJson } from './topology.js';

const SYNC_NAME = 'curve-sync-config';
const TOOL_SETTINGS = 'tools-conf';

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
export function configStep(cluster: Cluster, needs: string[]): StepInput {
  const objects = [
    configMap('etcd-endpoints-override', {
      etcdEndpoints: etcdMembers(cluster),
      clusterEtcdAddr: addresses(cluster.etcd, 'client'),
    }),
    configMap('mds-endpoints-override', { mdsEndpoints: addresses(cluster.mds) }),
    configMap('topology-json-conf', { 'topology.json': topologyJson(cluster) }),
    readOnEachUse(configMap(TOOL_SETTINGS, { 'tools.conf': rendered(cluster, 'tools', 'tools') })),
    configMap('log-conf', { 'logrotate.conf': LOGROTATE }),
    readOnEachUse(probeScripts()),
    ...(cluster.flavor === 'curvebs' ? [s3Secret(cluster)] : []),
  ];
  return { name: 'config', needs, objects };
}

/** No daemon reads it, so a change restarts none. The kubelet updates it in place, if it is mounted as a folder. */
function readOnEachUse(config: KubeObject): KubeObject {
  return { ...config, metadata: { ...config.metadata, annotations: { 'falsework.dev/restart-on-config': 'false' } } };
}

const toolFolder = ({ flavor }: Cluster): string => (flavor === 'curvebs' ? '/etc/curve' : '/etc/curvefs');

/** Lets people run Curve's command-line tools in a pod. */
export function toolSettings(cluster: Cluster): Mount {
  return configFolder(TOOL_SETTINGS, toolFolder(cluster));
}

/** What the pool tools read. */
export function toolFiles(cluster: Cluster): Mount[] {
  return [
    configFile('topology-json-conf', `${cluster.root}/tools/conf`, 'topology.json'),
    configFile(TOOL_SETTINGS, toolFolder(cluster), 'tools.conf'),
  ];
}

import { basename } from 'node:path/posix';
import type { V1Volume } from '@kubernetes/client-node';
import type { StepInput } from '../../plan/blueprint.js';
import { configMap, secret, secretEnv, singleton } from '../shared/objects.js';
import type { Cluster, Flavor, Monitoring } from './model.js';
import { configFile, hostPod, type Container } from './pods.js';
import { httpServer, monitorData } from './prometheus.js';
import { SYNC_STEP } from './templates.js';

const ADMIN = 'curve-grafana-admin';
const FROM_IMAGE = 'grafana-dashboard-temp';
const DATA_SOURCE = 'grafana-conf';
const DEFAULTS = 'grafana-defaults';

/** Grafana does not start without a grafana.ini, so an empty one lies under the image's files. The later source wins. */
const FILES: V1Volume = {
  name: 'files',
  projected: { sources: [{ configMap: { name: DEFAULTS } }, { configMap: { name: FROM_IMAGE } }] },
};

const DASHBOARDS: Record<Flavor, string[]> = {
  curvebs: ['client', 'etcd', 'mds', 'chunkserver', 'report', 'snapshotcloneserver'],
  curvefs: ['client', 'etcd', 'mds', 'metaserver'],
};

/** The places to look for each file. Stock images have these only in v1.2.7 and from v2.6, in different folders. */
export function grafanaFiles({ root, flavor }: Cluster): [string, ...string[]][] {
  const folder = `${root}/monitor/grafana`;
  return [
    [`${folder}/grafana.ini`],
    [`${folder}/provisioning/dashboards/all.yml`],
    ...DASHBOARDS[flavor].map((name): [string, string] => [
      `${folder}/provisioning/dashboards/${name}.json`,
      `${folder}/dashboards/${name}.json`,
    ]),
  ];
}

export function grafanaStep(cluster: Cluster, { host, grafana, prometheus }: Monitoring): StepInput {
  const { containerImage, userName, passWord } = cluster.spec.monitor?.grafana ?? {};
  const url = `http://127.0.0.1:${prometheus.number}`;
  const dataSource = { name: 'Prometheus', type: 'prometheus', access: 'proxy', url, isDefault: true, editable: true };
  // Verbatim, since the placeholders in a dashboard are Grafana's own.
  const files = grafanaFiles(cluster).map(
    ([path]) => [basename(path), { captured: { step: SYNC_STEP, path } }] as const,
  );
  const container: Container = {
    name: 'grafana',
    image: containerImage ?? 'grafana/grafana:latest',
    env: [
      { name: 'GF_SERVER_HTTP_PORT', value: String(grafana.number) },
      secretEnv('GF_SECURITY_ADMIN_USER', ADMIN, 'username'),
      secretEnv('GF_SECURITY_ADMIN_PASSWORD', ADMIN, 'password'),
    ],
    ...httpServer(grafana, '/api/health'),
    mounts: [
      monitorData(cluster, 'grafana', '/var/lib/grafana'),
      { volume: FILES, at: { mountPath: '/etc/grafana/grafana.ini', subPath: 'grafana.ini', readOnly: true } },
      // As a whole, since the kubelet would make a folder for a subPath whose key is missing.
      { volume: FILES, at: { mountPath: '/etc/grafana/provisioning/dashboards', readOnly: true } },
      configFile(DATA_SOURCE, '/etc/grafana/provisioning/datasources', 'all.yml'),
    ],
  };
  return {
    name: 'grafana',
    needs: [SYNC_STEP],
    objects: [
      secret(ADMIN, { username: userName || 'admin', password: passWord || { generate: {} } }),
      configMap(DEFAULTS, { 'grafana.ini': '' }),
      configMap(FROM_IMAGE, Object.fromEntries(files)),
      configMap(DATA_SOURCE, { 'all.yml': JSON.stringify({ apiVersion: 1, datasources: [dataSource] }, null, 2) }),
      singleton('curve-grafana', { app: 'curve-grafana' }, hostPod(host, [container])),
    ],
  };
}

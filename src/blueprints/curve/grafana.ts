import { basename } from 'node:path/posix';
import type { StepInput } from '../../plan/blueprint.js';
import { configMap, secret, secretEnv, singleton } from '../shared/objects.js';
import type { Cluster, Flavor, Monitoring } from './model.js';
import { configFile, hostPod, type Container } from './pods.js';
import { httpServer, monitorData } from './prometheus.js';
import { SYNC_STEP } from './templates.js';

const ADMIN = 'curve-grafana-admin';
const FROM_IMAGE = 'grafana-dashboard-temp';
const DATA_SOURCE = 'grafana-conf';

const DASHBOARDS: Record<Flavor, string[]> = {
  curvebs: ['client', 'etcd', 'mds', 'chunkserver', 'report', 'snapshotcloneserver'],
  curvefs: ['client', 'etcd', 'mds', 'metaserver'],
};

function dashboardFiles({ flavor }: Cluster): string[] {
  return ['all.yml', ...DASHBOARDS[flavor].map((name) => `${name}.json`)];
}

export function grafanaPaths(cluster: Cluster): string[] {
  const files = ['grafana.ini', ...dashboardFiles(cluster).map((file) => `provisioning/dashboards/${file}`)];
  return files.map((file) => `${cluster.root}/monitor/grafana/${file}`);
}

export function grafanaStep(cluster: Cluster, { host, grafana, prometheus }: Monitoring): StepInput {
  const { containerImage, userName, passWord } = cluster.spec.monitor?.grafana ?? {};
  const url = `http://127.0.0.1:${prometheus.number}`;
  const dataSource = { name: 'Prometheus', type: 'prometheus', access: 'proxy', url, isDefault: true, editable: true };
  // Verbatim, since the placeholders in a dashboard are Grafana's own.
  const files = grafanaPaths(cluster).map((path) => [basename(path), { captured: { step: SYNC_STEP, path } }] as const);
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
      configFile(FROM_IMAGE, '/etc/grafana', 'grafana.ini'),
      ...dashboardFiles(cluster).map((file) => configFile(FROM_IMAGE, '/etc/grafana/provisioning/dashboards', file)),
      configFile(DATA_SOURCE, '/etc/grafana/provisioning/datasources', 'all.yml'),
    ],
  };
  return {
    name: 'grafana',
    needs: [SYNC_STEP],
    objects: [
      secret(ADMIN, { username: userName || 'admin', password: passWord || { generate: {} } }),
      configMap(FROM_IMAGE, Object.fromEntries(files)),
      configMap(DATA_SOURCE, { 'all.yml': JSON.stringify({ apiVersion: 1, datasources: [dataSource] }, null, 2) }),
      singleton('curve-grafana', { app: 'curve-grafana' }, hostPod(host, [container])),
    ],
  };
}

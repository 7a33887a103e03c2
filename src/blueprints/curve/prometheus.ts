import { join } from 'node:path/posix';
import type { V1ContainerPort } from '@kubernetes/client-node';
import type { StepInput } from '../../plan/blueprint.js';
import { configMap, singleton } from '../shared/objects.js';
import { addressOf, daemonsOf, endpoint, type Cluster, type Monitoring, type Port, type Role } from './model.js';
import { objectName } from './names.js';
import { hostDirectory, hostPod, probe, type Container, type Mount } from './pods.js';

const METRICS_PORT: Partial<Record<Role, string>> = { etcd: 'client', snapshotclone: 'dummy' };

/** What the three monitoring containers share. They are root because the kubelet makes host directories so. */
export function httpServer({ name, number }: Port, healthPath: string): Omit<Container, 'name'> {
  const port: V1ContainerPort = { name, containerPort: number, hostPort: number };
  return {
    ports: [port],
    securityContext: { runAsUser: 0 },
    readinessProbe: probe(number, healthPath),
  };
}

export function monitorData({ spec, dataDir }: Cluster, part: 'prometheus' | 'grafana', mountPath: string): Mount {
  return hostDirectory('data', spec.monitor?.[part]?.dataDir ?? join(dataDir, '../monitor', part), mountPath);
}

export function prometheusStep(cluster: Cluster, monitoring: Monitoring): StepInput {
  const { containerImage, retentionTime = '7d', retentionSize = '256GB' } = cluster.spec.monitor?.prometheus ?? {};
  const conf = configMap('prometheus-conf', {
    'prometheus.yml': JSON.stringify(scrapeConfig(cluster, monitoring), null, 2),
    'target.json': JSON.stringify(daemonTargets(cluster), null, 2),
  });
  const container: Container = {
    name: 'prometheus',
    image: containerImage ?? 'prom/prometheus:latest',
    args: [
      '--config.file=/etc/prometheus/prometheus.yml',
      '--storage.tsdb.path=/prometheus',
      `--storage.tsdb.retention.time=${retentionTime}`,
      `--storage.tsdb.retention.size=${retentionSize}`,
      `--web.listen-address=:${monitoring.prometheus.number}`,
    ],
    ...httpServer(monitoring.prometheus, '/-/ready'),
    mounts: [
      monitorData(cluster, 'prometheus', '/prometheus'),
      { volume: { name: 'conf', configMap: { name: conf.metadata.name } }, at: { mountPath: '/etc/prometheus' } },
    ],
  };
  const name = 'curve-prometheus';
  return { name: 'prometheus', objects: [conf, singleton(name, { app: name }, hostPod(monitoring.host, [container]))] };
}

export function exporterStep({ spec, hosts }: Cluster, { exporter }: Monitoring): StepInput {
  const container: Container = {
    name: 'node-exporter',
    image: spec.monitor?.nodeExporter?.containerImage ?? 'prom/node-exporter:latest',
    args: ['--path.rootfs=/host', '--collector.cpu.info', `--web.listen-address=:${exporter.number}`],
    ...httpServer(exporter, '/'),
    mounts: [{ volume: { name: 'root', hostPath: { path: '/' } }, at: { mountPath: '/host', readOnly: true } }],
  };
  const objects = hosts.map((host) =>
    singleton(
      objectName(`node-exporter-${host.name}`),
      { app: 'node-exporter', node: objectName(host.name) },
      hostPod(host, [container]),
    ),
  );
  return { name: 'node-exporter', objects };
}

function scrapeConfig({ hosts }: Cluster, { prometheus, exporter }: Monitoring): unknown {
  return {
    global: { scrape_interval: '3s', evaluation_interval: '15s' },
    scrape_configs: [
      { job_name: 'prometheus', static_configs: [{ targets: [`localhost:${prometheus.number}`] }] },
      { job_name: 'curve_metrics', file_sd_configs: [{ files: ['target.json'] }] },
      { job_name: 'node', static_configs: [{ targets: hosts.map((host) => endpoint(host, exporter.number)) }] },
    ],
  };
}

function daemonTargets(cluster: Cluster): unknown {
  const daemons = daemonsOf(cluster);
  return [...new Set(daemons.map(({ role }) => role))].map((role) => ({
    targets: daemons.filter((member) => member.role === role).map((member) => addressOf(member, METRICS_PORT[role])),
    labels: { job: role },
  }));
}

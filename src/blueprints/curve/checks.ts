import type { BlueprintContext } from '../../plan/blueprint.js';
import { duplicates } from '../shared/input.js';
import { daemonsOf, type Cluster, type Host, type Port } from './model.js';
import { s3Of } from './spec.js';

/** Overriding these would change the members, or their data, behind the back of the fixed values. */
const ETCD_IDENTITY = ['name', 'data-dir', 'wal-dir', 'initial-cluster', 'initial-advertise-peer-urls'];

const SAME_FIELD = [
  ['hostDataDir', 'dataDir'],
  ['storage', 'chunkserver'],
  ['snapShotClone', 'snapshotclone'],
] as const;

export function check(cluster: Cluster, context: BlueprintContext): void {
  const { spec, etcd } = cluster;
  for (const [older, newer] of SAME_FIELD) {
    if (spec[older] && spec[newer]) context.refuse(['spec', newer], `is the newer form of "${older}"; give only one`);
  }
  for (const key of ETCD_IDENTITY.filter((name) => name in (spec.etcd?.config ?? {}))) {
    context.refuse(['spec', 'etcd', 'config', key], 'follows from the nodes and ports, and cannot be overridden');
  }
  if (etcd.length === 2) context.warn(['spec', 'nodes'], 'two etcd members lose their quorum whenever one restarts');
  if (spec.cleanupConfirm && !wipesOnDestroy(cluster)) {
    context.warn(['spec', 'cleanupConfirm'], 'is not "Confirm", so a destroy keeps the data on the hosts');
  }
  checkSnapshots(cluster, context);
  checkPorts(cluster, context);
}

export function wipesOnDestroy({ spec }: Cluster): boolean {
  return spec.cleanupConfirm === 'Confirm' || spec.cleanupConfirm === 'confirm';
}

function checkSnapshots({ spec, flavor }: Cluster, context: BlueprintContext): void {
  const key = spec.snapShotClone ? 'snapShotClone' : 'snapshotclone';
  const section = spec[key];
  if (section?.s3 && section.s3Config) {
    context.refuse(['spec', key, 's3'], 'is the newer form of "s3Config"; give only one');
  }
  if (!section?.enable) return;
  if (flavor === 'curvefs') return context.warn(['spec', key, 'enable'], 'ignored: only block storage has snapshots');
  const missing = ['ak', 'sk', 'nosAddress', 'bucketName'].filter((field) => !(field in s3Of(spec)));
  if (missing.length > 0) {
    context.warn(
      ['spec', key],
      `S3's ${missing.join(', ')} not filled in; the deploy fails unless the image's s3.conf has values`,
    );
  }
}

interface Listener extends Port {
  host: Host;
  owner: string;
}

function listenersOf(cluster: Cluster): Listener[] {
  const daemons = daemonsOf(cluster).flatMap(({ role, id, host, ports }) =>
    ports
      // A metaserver may serve both of its addresses on one port.
      .filter(({ name, number }) => name !== 'external' || number !== ports[0].number)
      .map((port) => ({ ...port, host, owner: `the ${port.name} port of ${role} ${id}` })),
  );
  if (!cluster.monitoring) return daemons;
  const { host, prometheus, grafana, exporter } = cluster.monitoring;
  return [
    ...daemons,
    { ...prometheus, host, owner: 'Prometheus' },
    { ...grafana, host, owner: 'Grafana' },
    ...cluster.hosts.map((each) => ({ ...exporter, host: each, owner: 'the node exporter' })),
  ];
}

function checkPorts(cluster: Cluster, context: BlueprintContext): void {
  const listeners = listenersOf(cluster);
  const reported = new Set<string>();
  const refuseOnce = ({ path }: Listener, cause: string, message: string): void => {
    const key = `${path.join()} ${cause}`;
    if (!reported.has(key)) context.refuse(path, message);
    reported.add(key);
  };
  for (const listener of listeners.filter(({ number }) => number > 65535)) {
    refuseOnce(listener, 'range', `${listener.owner} would be ${listener.number}, which is above 65535`);
  }
  for (const [later, first] of duplicates(listeners, ({ host, number }) => `${host.name}:${number}`)) {
    const both = `both ${later.owner} and ${first.owner} (${first.path.join('.')})`;
    refuseOnce(later, first.path.join(), `port ${later.number} on ${later.host.name} would be ${both}`);
  }
}

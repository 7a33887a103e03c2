import { join } from 'node:path/posix';
import type { BlueprintContext } from '../../plan/blueprint.js';
import type { Cluster, Flavor, Host, Member, Monitoring, Port } from './model.js';
import { findHost, findHosts, spread } from './placement.js';
import { placeChunkservers, placeMetaservers } from './servers.js';
import type { CurveSpec } from './spec.js';

const DEFAULT_PORTS = { peer: 2380, client: 2379, dummy: 8081, proxy: 8080 };
/** Three members on one host need three ports each, which the neighbouring defaults above cannot give. */
const ONE_HOST_PORTS = { peer: 23800, client: 23790, dummy: 8800, proxy: 8900 };

export function imageOf(spec: CurveSpec, flavor: Flavor): string {
  return spec.curveVersion?.image ?? `opencurvedocker/${flavor}:latest`;
}

export function resolve(spec: CurveSpec, flavor: Flavor, context: BlueprintContext): Cluster {
  const root = `/${flavor}`;
  const image = imageOf(spec, flavor);
  if (!spec.curveVersion?.image) context.warn(['spec'], `names no "curveVersion.image"; taken to mean ${image}`);
  const hostDir = spec.hostDataDir ?? spec.dataDir;
  if (!hostDir) context.warn(['spec'], `names no "hostDataDir" or "dataDir"; taken to mean ${root}`);

  const hosts = findHosts(spec.nodes, (index) => ['spec', 'nodes', index], context);
  const block = flavor === 'curvebs';
  return {
    spec,
    flavor,
    namespace: context.namespace,
    root,
    image: { image, imagePullPolicy: spec.curveVersion?.imagePullPolicy || 'IfNotPresent' },
    dataDir: join(hostDir ?? root, 'data'),
    logDir: join(spec.logDir ?? hostDir ?? root, 'logs'),
    hosts,
    etcd: placeEtcd(spec, hosts),
    mds: placeMds(spec, hosts),
    snapshotClones: block ? placeSnapshotClones(spec, hosts) : [],
    servers: (block ? placeChunkservers : placeMetaservers)(spec, hosts, context),
    copysetsPerServer: spec.storage?.copySets ?? spec.metaserver?.copySets ?? spec.copysets ?? 100,
    monitoring: placeMonitoring(spec, hosts, context),
  };
}

function port(name: string, number: number, ...field: string[]): Port {
  return { name, number, path: ['spec', ...field] };
}

function defaultPorts(hosts: Host[]): typeof DEFAULT_PORTS {
  return hosts.length === 1 ? ONE_HOST_PORTS : DEFAULT_PORTS;
}

function placeEtcd({ etcd = {} }: CurveSpec, hosts: Host[]): Member[] {
  const { peer, client } = defaultPorts(hosts);
  return spread(hosts, {
    role: 'etcd',
    config: etcd.config,
    ports: [
      port('peer', etcd.peerPort ?? peer, 'etcd', 'peerPort'),
      port('client', etcd.clientPort ?? client, 'etcd', 'clientPort'),
    ],
  });
}

function placeMds({ mds = {} }: CurveSpec, hosts: Host[]): Member[] {
  return spread(hosts, {
    role: 'mds',
    config: mds.config,
    ports: [port('service', mds.port ?? 6700, 'mds', 'port'), port('dummy', mds.dummyPort ?? 7700, 'mds', 'dummyPort')],
  });
}

function placeSnapshotClones(spec: CurveSpec, hosts: Host[]): Member[] {
  const key = spec.snapShotClone ? 'snapShotClone' : 'snapshotclone';
  const section = spec[key];
  if (!section?.enable) return [];
  const { dummy, proxy } = defaultPorts(hosts);
  return spread(hosts, {
    role: 'snapshotclone',
    config: section.config,
    ports: [
      port('service', section.port ?? 5555, key, 'port'),
      port('dummy', section.dummyPort ?? dummy, key, 'dummyPort'),
      port('proxy', section.proxyPort ?? proxy, key, 'proxyPort'),
    ],
  });
}

function placeMonitoring({ monitor }: CurveSpec, [first]: Host[], context: BlueprintContext): Monitoring | undefined {
  if (!monitor?.enable || !first) return undefined;
  const listenPort = (part: 'prometheus' | 'grafana' | 'nodeExporter', fallback: number): Port =>
    port('http', monitor[part]?.listenPort ?? fallback, 'monitor', part, 'listenPort');
  return {
    host: monitor.monitorHost ? findHost(monitor.monitorHost, ['spec', 'monitor', 'monitorHost'], context) : first,
    prometheus: listenPort('prometheus', 9090),
    grafana: listenPort('grafana', 3000),
    exporter: listenPort('nodeExporter', 9100),
  };
}

import type { Path } from '../../plan/blueprint.js';
import type { Config, CurveSpec, Device } from './spec.js';

export type Flavor = 'curvebs' | 'curvefs';
export type Role = 'etcd' | 'mds' | 'chunkserver' | 'metaserver' | 'snapshotclone';

export const ZONES = 3;

export interface Host {
  name: string;
  ip: string;
}

/** A port on a host, and the field that chose it. */
export interface Port {
  name: string;
  number: number;
  path: Path;
}

/** One daemon. */
export interface Member {
  role: Role;
  id: string;
  host: Host;
  /** Its place among all members of its role (for a device, its host's), and among those on its host. */
  index: number;
  indexOnHost: number;
  /** The first is the service port. */
  ports: [Port, ...Port[]];
  config: Config;
}

/** A daemon that holds replicas: a chunkserver or a metaserver. */
export interface Server extends Member {
  zone: string;
  /** Absent for a metaserver, and for a chunkserver that stores in a host directory. */
  device?: Device;
}

export interface Monitoring {
  host: Host;
  prometheus: Port;
  grafana: Port;
  exporter: Port;
}

/** A resource of either generation, with its defaults filled in and every daemon placed. */
export interface Cluster {
  spec: CurveSpec;
  flavor: Flavor;
  namespace: string;
  /** Where Curve lives in its image. */
  root: string;
  image: { image: string; imagePullPolicy: string };
  /** The host directories that hold a folder for each daemon. */
  dataDir: string;
  logDir: string;
  hosts: Host[];
  etcd: Member[];
  mds: Member[];
  snapshotClones: Member[];
  servers: Server[];
  copysetsPerServer: number;
  monitoring?: Monitoring;
}

export function portOf(member: Member, name = member.ports[0].name): number {
  const port = member.ports.find((candidate) => candidate.name === name);
  if (!port) throw new Error(`${member.role} has no ${name} port`);
  return port.number;
}

export function endpoint(host: Host, port: number): string {
  return host.ip.includes(':') ? `[${host.ip}]:${port}` : `${host.ip}:${port}`;
}

export function addressOf(member: Member, portName?: string): string {
  return endpoint(member.host, portOf(member, portName));
}

export function daemonsOf({ etcd, mds, servers, snapshotClones }: Cluster): Member[] {
  return [...etcd, ...mds, ...servers, ...snapshotClones];
}

export function distinctHosts(members: Member[]): Host[] {
  return [...new Map(members.map(({ host }) => [host.name, host])).values()];
}

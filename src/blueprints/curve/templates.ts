import type { LateValue, SecretRef } from '../../plan/blueprint.js';
import type { CapturedFile } from '../../plan/schema.js';
import { addressOf, portOf, type Cluster, type Flavor, type Member } from './model.js';

export const SYNC_STEP = 'sync';

const TEMPLATES: Record<Flavor, string[]> = {
  curvebs: ['etcd', 'mds', 'chunkserver', 'snapshotclone', 'snap_client', 'cs_client', 's3', 'nginx', 'tools'],
  curvefs: ['etcd', 'mds', 'metaserver', 'tools'],
};

type Variables = Record<string, string>;
type Settings = Record<string, string | SecretRef>;

export function templatePaths({ root, flavor }: Cluster): string[] {
  return TEMPLATES[flavor].map((name) => `${root}/conf/${name}.conf`);
}

export function etcdMembers({ etcd }: Cluster): string {
  return etcd.map((member) => `etcd${member.index}${member.indexOnHost}=http://${addressOf(member)}`).join();
}

export function addresses(members: Member[], portName?: string): string {
  return members.map((member) => addressOf(member, portName)).join();
}

function clusterVariables(cluster: Cluster): Variables {
  const { etcd, mds, snapshotClones, servers, flavor } = cluster;
  const dummyPorts = (members: Member[]): string => members.map((member) => portOf(member, 'dummy')).join();
  return {
    cluster_etcd_http_addr: etcdMembers(cluster),
    cluster_etcd_addr: addresses(etcd, 'client'),
    cluster_mds_addr: addresses(mds),
    cluster_mds_dummy_addr: addresses(mds, 'dummy'),
    cluster_mds_dummy_port: dummyPorts(mds),
    cluster_metaserver_addr: flavor === 'curvefs' ? addresses(servers) : '',
    cluster_snapshotclone_addr: addresses(snapshotClones),
    cluster_snapshotclone_dummy_port: dummyPorts(snapshotClones),
    cluster_snapshotclone_proxy_addr: addresses(snapshotClones, 'proxy'),
    cluster_snapshotclone_nginx_upstream: snapshotClones.map((member) => `server ${addressOf(member)};`).join(' '),
  };
}

function memberVariables(member: Member): Variables {
  const [service, ...others] = member.ports;
  return {
    service_host_sequence: String(member.index),
    service_replica_sequence: String(member.indexOnHost),
    service_addr: member.host.ip,
    service_port: String(service.number),
    service_external_addr: member.host.ip,
    service_external_port: String(service.number),
    ...Object.fromEntries(others.map(({ name, number }) => [`service_${name}_port`, String(number)])),
  };
}

/** A template of the image, rendered for a whole role or for one member of it. */
export function rendered(
  cluster: Cluster,
  name: string,
  owner: string | Member,
  settings: Settings = {},
): CapturedFile {
  const variables = {
    ...clusterVariables(cluster),
    ...(typeof owner === 'string' ? {} : memberVariables(owner)),
    prefix: `${cluster.root}/${typeof owner === 'string' ? owner : owner.role}`,
  };
  const separator = name === 'etcd' ? ': ' : '=';
  const edits = Object.keys(settings).length > 0 ? ({ settings, separator } as const) : {};
  return { captured: { step: SYNC_STEP, path: `${cluster.root}/conf/${name}.conf`, variables, ...edits } };
}

/** A member's own file, with the overrides from its role's `config`. */
export function memberConf(cluster: Cluster, member: Member, defaults: Settings = {}): LateValue {
  const overrides = Object.entries(member.config ?? {}).map(([key, value]): [string, string] => [
    key,
    member.role === 'etcd' ? yamlScalar(key, String(value)) : String(value),
  ]);
  return rendered(cluster, member.role, member, { ...defaults, ...Object.fromEntries(overrides) });
}

/** Numbers and booleans reach us as text, yet etcd wants them bare, except in its one numeric text setting. */
function yamlScalar(key: string, value: string): string {
  const bare = /^(-?\d+|true|false)$/i.test(value) && key !== 'auto-compaction-retention';
  return bare ? value : JSON.stringify(value);
}

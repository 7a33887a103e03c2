import type { FixedValue } from '../../plan/blueprint.js';
import { DEPLOYMENT, JOB } from '../shared/objects.js';
import { formatJobName } from './format.js';
import { addressOf, type Cluster, type Server } from './model.js';
import { daemonName } from './names.js';
import { etcdMembers } from './templates.js';

/** What cannot change without losing data, each from the moment at which there is data to lose. */
export function fixedValues(cluster: Cluster): FixedValue[] {
  const after = { ...DEPLOYMENT, name: 'curve-etcd-a' };
  return [
    {
      name: 'etcd-members',
      value: etcdMembers(cluster),
      reason:
        "etcd holds Curve's metadata and reads its member list only once; other members would not form its quorum",
      after,
    },
    {
      name: 'data-directory',
      value: cluster.dataDir,
      reason: 'the daemons would start empty, and leave their data behind in the old directory',
      after,
    },
    ...cluster.servers.flatMap(fixedServer),
  ];
}

function fixedServer(server: Server): FixedValue[] {
  const place: FixedValue = {
    name: `${server.role}-${server.id}`,
    value: `${server.host.name} ${addressOf(server)} ${server.zone}`,
    reason:
      `the pool tool removes a ${server.role} that the topology no longer lists in the same place, and its data ` +
      'would be lost. Add nodes and devices at the end of their lists',
    after: { ...DEPLOYMENT, name: daemonName(server) },
  };
  if (!server.device) return [place];
  const device: FixedValue = {
    name: `device-${server.id}`,
    value: server.device.name,
    reason: `${server.device.name} on ${server.host.name} is formatted for the pool; without it, its data would be lost`,
    after: { ...JOB, name: formatJobName(server) },
  };
  return [device, place];
}

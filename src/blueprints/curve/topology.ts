import { distinctHosts, portOf, ZONES, type Cluster } from './model.js';

const POOL = 'pool1';

/** The cluster map that the pool tools reconcile mds to. */
export function topologyJson({ flavor, servers, copysetsPerServer }: Cluster): string {
  const block = flavor === 'curvebs';
  const hosts = distinctHosts(servers).length;
  // Port 0 matches every port of an address, by which mds knows that those servers share a machine.
  const anyPort = hosts > 1 && (!block || servers.length > hosts);
  const pool = {
    name: POOL,
    replicasnum: ZONES,
    zonenum: ZONES,
    copysetnum: Math.max(1, Math.floor((servers.length * copysetsPerServer) / ZONES)),
    type: 0,
    scatterwidth: 0,
    physicalpool: block ? POOL : '',
  };
  const entries = servers.map((server) => ({
    name: `${server.host.name}_${server.indexOnHost}`,
    internalip: server.host.ip,
    internalport: anyPort ? 0 : portOf(server),
    externalip: server.host.ip,
    externalport: anyPort ? 0 : portOf(server),
    zone: server.zone,
    [block ? 'physicalpool' : 'pool']: POOL,
  }));
  return JSON.stringify({ servers: entries, [block ? 'logicalpools' : 'pools']: [pool], npools: 1 }, null, 2);
}

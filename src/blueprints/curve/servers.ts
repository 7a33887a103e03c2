import { basename } from 'node:path/posix';
import type { BlueprintContext, Path } from '../../plan/blueprint.js';
import { duplicates } from '../shared/input.js';
import { ZONES, type Host, type Server } from './model.js';
import { objectName } from './names.js';
import { findHosts, memberOn, spread, zoneOf, type Template } from './placement.js';
import type { CurveSpec, Device } from './spec.js';

type Storage = NonNullable<CurveSpec['storage']>;

interface Disks {
  host: Host;
  devices: Device[];
  path: Path;
}

const STORAGE = ['spec', 'storage'];

export function placeMetaservers(spec: CurveSpec, hosts: Host[], context: BlueprintContext): Server[] {
  const { port = 6800, externalPort = 7800, instances, config } = spec.metaserver ?? {};
  const path = ['spec', 'metaserver'];
  const ports: Template['ports'] = [
    { name: 'service', number: port, path: [...path, 'port'] },
    { name: 'external', number: externalPort, path: [...path, 'externalPort'] },
  ];
  const members = spread(hosts, { role: 'metaserver', ports, config }, instances);
  if (instances === undefined && spec.dataDir !== undefined) {
    context.warn(path, `names no "instances"; taken to mean ${members.length / hosts.length} on each node`);
  }
  const servers = members.map((member) => ({ ...member, zone: zoneOf(member, hosts) }));
  requireZones(servers, hosts.length === 1 ? [...path, 'instances'] : ['spec', 'nodes'], context);
  return servers;
}

export function placeChunkservers(spec: CurveSpec, hosts: Host[], context: BlueprintContext): Server[] {
  const section = spec.storage ? 'storage' : 'chunkserver';
  const { port = 8200, config } = spec[section] ?? {};
  const ports: Template['ports'] = [{ name: 'service', number: port, path: ['spec', section, 'port'] }];
  const template: Template = { role: 'chunkserver', ports, config };
  if (spec.storage) return onDevices(disksOf(spec.storage, hosts, context), template, context);

  const path = ['spec', 'chunkserver'];
  context.warn(
    path,
    'no devices are named, so chunkservers store their data in host directories; no disk is formatted',
  );
  const servers = spread(hosts, template, spec.chunkserver?.instances).map((member) => ({
    ...member,
    id: objectName(`${member.host.name}-${member.indexOnHost}`),
    zone: zoneOf(member, hosts),
  }));
  requireZones(servers, hosts.length === 1 ? [...path, 'instances'] : ['spec', 'nodes'], context);
  return servers;
}

function disksOf(storage: Storage, daemonHosts: Host[], context: BlueprintContext): Disks[] {
  const { useSelectedNodes, selectedNodes = [], nodes = [], devices = [] } = storage;
  if (useSelectedNodes) {
    const path = [...STORAGE, 'selectedNodes'];
    if (selectedNodes.length === 0) context.refuse(path, 'must name a node, since useSelectedNodes is true');
    const names = selectedNodes.map(({ node }) => node);
    return findHosts(names, (index) => [...path, index, 'node'], context).map((host) => {
      const index = names.indexOf(host.name);
      return { host, devices: selectedNodes[index]?.devices ?? [], path: [...path, index, 'devices'] };
    });
  }
  if (selectedNodes.length > 0) context.warn([...STORAGE, 'selectedNodes'], 'ignored without useSelectedNodes: true');
  if (devices.length === 0) context.refuse([...STORAGE, 'devices'], 'must name at least one device');
  if (nodes.length === 0) context.warn(STORAGE, 'names no "nodes"; taken to mean those of spec.nodes');
  const hosts = nodes.length > 0 ? findHosts(nodes, (index) => [...STORAGE, 'nodes', index], context) : daemonHosts;
  return hosts.map((host) => ({ host, devices, path: [...STORAGE, 'devices'] }));
}

function onDevices(disks: Disks[], template: Template, context: BlueprintContext): Server[] {
  const hosts = disks.map(({ host }) => host);
  const placed = disks
    .flatMap(({ host, devices, path }) => devices.map((device, slot) => ({ host, device, slot, path })))
    .map(({ host, device, slot, path }) => {
      // By its host's place, which another device does not shift, since the templates can read the index.
      const member = memberOn(host, hosts.indexOf(host), slot, template);
      const id = objectName(`${host.name}-${basename(device.name)}`);
      return { server: { ...member, id, device, zone: zoneOf(member, hosts) }, path: [...path, slot, 'name'] };
    });

  const clashes = duplicates(placed, ({ server }) => server.id);
  const oncePerField = new Map(clashes.map((clash) => [clash[0].path.join(), clash]));
  for (const [{ server, path }, { server: first }] of oncePerField.values()) {
    const same = server.device.name === first.device.name;
    context.refuse(path, `${server.device.name} ${same ? 'is listed twice' : `and ${first.device.name} share a name`}`);
  }

  const servers = placed.map(({ server }) => server);
  const [only] = disks.length === 1 ? disks : [];
  if (servers.length > 0) requireZones(servers, only?.path ?? [...STORAGE, 'nodes'], context);
  return servers;
}

function requireZones(servers: Server[], path: Path, context: BlueprintContext): void {
  const zones = new Set(servers.map(({ zone }) => zone)).size;
  if (zones >= ZONES) return;
  const needed = `at least ${ZONES} nodes, or one node with at least ${ZONES} ${servers[0]?.role}s`;
  context.refuse(path, `Curve keeps replicas in ${ZONES} zones and this gives ${zones}; it takes ${needed}`);
}

import type { V1NodeSpec, V1NodeStatus } from '@kubernetes/client-node';
import type { BlueprintContext, KubeObject, Path } from '../../plan/blueprint.js';
import { duplicates } from '../shared/input.js';
import { ZONES, type Host, type Member, type Port, type Role } from './model.js';
import { letters } from './names.js';
import type { Config } from './spec.js';

type Node = KubeObject<V1NodeSpec, V1NodeStatus>;
const MOST_NODES_SHOWN = 5;

/** What all members of a role share. A member's ports are these, raised by its index on its host. */
export interface Template {
  role: Role;
  ports: [Port, ...Port[]];
  config: Config;
}

export function findHost(name: string, path: Path, context: BlueprintContext): Host {
  const nodes = (context.facts.nodes ?? []) as Node[];
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const ip = node?.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address;
  if (!node) {
    const known = nodes.slice(0, MOST_NODES_SHOWN).map(({ metadata }) => metadata.name);
    if (nodes.length > known.length) known.push('…');
    context.refuse(path, `the cluster has no node "${name}"; it has ${known.join(', ') || 'none'}`);
  } else if (!ip) {
    context.refuse(path, `node "${name}" has no InternalIP address`);
  } else if (node.spec?.unschedulable) {
    context.warn(path, `node "${name}" is cordoned; Curve's pods are pinned, and run there regardless`);
  }
  return { name, ip: ip ?? '' };
}

export function findHosts(names: string[], pathOf: (index: number) => Path, context: BlueprintContext): Host[] {
  const listed = names.map((name, index) => ({ name, path: pathOf(index) }));
  const repeated = duplicates(listed, ({ name }) => name).map(([later]) => later);
  for (const { name, path } of repeated) context.refuse(path, `node "${name}" is listed twice`);
  return listed.filter((entry) => !repeated.includes(entry)).map(({ name, path }) => findHost(name, path, context));
}

export function memberOn(host: Host, index: number, indexOnHost: number, template: Template): Member {
  const raised = (port: Port): Port => ({ ...port, number: port.number + indexOnHost });
  const [first, ...others] = template.ports;
  return { ...template, id: letters(index), host, index, indexOnHost, ports: [raised(first), ...others.map(raised)] };
}

/** A single host stands in for all three zones. */
function defaultInstances(hosts: Host[]): number {
  return hosts.length === 1 ? ZONES : 1;
}

/** Goes round the hosts, so that raising `instances` renames no member and moves no data. */
export function spread(hosts: Host[], template: Template, instances = defaultInstances(hosts)): Member[] {
  return Array.from({ length: instances }).flatMap((_, round) =>
    hosts.map((host, place) => memberOn(host, round * hosts.length + place, round, template)),
  );
}

export function zoneOf({ host, indexOnHost }: Member, hosts: Host[]): string {
  return `zone${((hosts.length === 1 ? indexOnHost : hosts.indexOf(host)) % ZONES) + 1}`;
}

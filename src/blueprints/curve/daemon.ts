import type { KubeObject, StepInput } from '../../plan/blueprint.js';
import { singleton } from '../shared/objects.js';
import { membersOf, ZONE_LABEL } from './members.js';
import type { Cluster, Member, Role } from './model.js';
import { daemonName } from './names.js';
import { configFile, curveContainer, hostDirectory, hostPod, type Container, type Mount } from './pods.js';

/** Curve's own rolling update gives the copysets about a quarter of an hour after each restart. */
const TIMEOUTS: Partial<Record<Role, string>> = { chunkserver: '15m', metaserver: '15m' };

export function confDirectory({ root }: Cluster, role: Role): string {
  return `${root}/${role}/conf`;
}

export function dataDirectory({ root, dataDir }: Cluster, { role, id }: Member): Mount {
  return hostDirectory('data', `${dataDir}/${role}-${id}`, `${root}/${role}/data`);
}

/** Completes a daemon's container with what all five kinds share: labels, ports, logs and their rotation. */
export function daemon(
  cluster: Cluster,
  member: Member,
  main: Omit<Container, 'name'>,
  initContainers: Container[] = [],
): KubeObject {
  const { role, id } = member;
  const labels = {
    app: `curve-${role}`,
    curve_cluster: cluster.namespace,
    curve_daemon_type: role,
    // Misnamed, but Curve's operator selects by it, and a selector cannot change.
    ceph_daemon_id: id,
    [role]: id,
    kind: cluster.flavor,
  };
  const logs = (mountPath: string): Mount => hostDirectory('logs', `${cluster.logDir}/${role}-${id}`, mountPath);
  const ports = member.ports
    .filter(({ number }, index) => index === 0 || number !== member.ports[0].number)
    .map(({ name, number }) => ({ name, containerPort: number, hostPort: number }));
  const mounts = [...(main.mounts ?? []), logs(`${cluster.root}/${role}/logs`)];
  const containers = [curveContainer(cluster, { name: role, ...main, ports, mounts })];

  const { enable = true, containerImage = 'linkyard/logrotate:1.0.0' } = cluster.spec.logrotate ?? {};
  if (enable) {
    const rules = configFile('log-conf', '/etc', 'logrotate.conf');
    containers.push({ name: 'logrotate', image: containerImage, mounts: [logs('/logs'), rules] });
  }
  const pod = hostPod(member.host, containers, initContainers);
  // Only a leader installs a handler for SIGTERM. A standby would ignore the signal if it were process 1.
  const isElected = role === 'mds' || role === 'snapshotclone';
  const deployment = singleton(daemonName(member), labels, {
    ...pod,
    ...(isElected && { shareProcessNamespace: true }),
  });
  // On the pod, a new label would restart it.
  const zone = 'zone' in member && { [ZONE_LABEL]: String(member.zone) };
  return { ...deployment, metadata: { ...deployment.metadata, labels: { ...labels, ...zone } } };
}

export function daemonStep(cluster: Cluster, role: Role, needs: string[], objects: KubeObject[]): StepInput {
  return { name: role, needs, objects, members: membersOf(cluster, role), timeout: TIMEOUTS[role] ?? '10m' };
}

import type { V1Probe } from '@kubernetes/client-node';
import type { KubeObject } from '../../plan/blueprint.js';
import { configMap } from '../shared/objects.js';
import { HEALTH } from './health-script.js';
import { addressOf, portOf, type Cluster, type Flavor, type Member, type Server } from './model.js';
import { configFolder, probe, type Container } from './pods.js';
import { HAS_CAUGHT_UP, HAS_LEADER } from './probe-scripts.js';

const NAME = 'curve-probes';
const DIRECTORY = '/probes';

export const PROBE_SCRIPTS = configFolder(NAME, DIRECTORY);

/** How mds is asked for a copyset's members: the method, and the field that names the pool. */
const MEMBERSHIP_QUERY: Record<Flavor, string[]> = {
  curvebs: ['GetChunkServerListInCopySets', 'logicalPoolId'],
  curvefs: ['GetMetaServerListInCopysets', 'PoolId'],
};

type Probes = Pick<Container, 'startupProbe' | 'readinessProbe'>;

export function probeScripts(): KubeObject {
  return configMap(NAME, { 'has_leader.sh': HAS_LEADER, 'has_caught_up.sh': HAS_CAUGHT_UP, 'health.sh': HEALTH });
}

/** Every member opens its dummy port at once. Only a leader that has started in full opens its service port. */
export function electedProbes(member: Member, members: Member[]): Probes {
  return {
    startupProbe: startupProbe('has_leader.sh', serviceEndpoints(members)),
    readinessProbe: probe(portOf(member, 'dummy')),
  };
}

/** A server opens its port before it loads its copysets. */
export function serverProbes({ flavor, mds }: Cluster, server: Server, copysetFolder: string): Probes {
  const askMds = [...MEMBERSHIP_QUERY[flavor], ...mds.map((member) => addressOf(member))];
  return {
    startupProbe: startupProbe('has_caught_up.sh', [addressOf(server), copysetFolder, ...askMds]),
    readinessProbe: probe(portOf(server)),
  };
}

export function serviceEndpoints(members: Member[]): string[] {
  return members.flatMap((member) => [member.host.ip, String(portOf(member))]);
}

/**
 * A check that involves other members holds only at the start. As a readiness probe it would fail on healthy members
 * during an election, and an update restarts unready members together.
 */
function startupProbe(script: string, args: string[]): V1Probe {
  return {
    exec: { command: ['bash', `${DIRECTORY}/${script}`, ...args] },
    periodSeconds: 2,
    timeoutSeconds: 30,
    // A restart would only begin the loading again. The step's timeout is what gives up.
    failureThreshold: 1_000_000,
  };
}

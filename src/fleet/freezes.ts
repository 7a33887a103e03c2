import { Unavailable } from '../client/errors.js';
import { freezeOf, type FreezeRequest } from '../client/freezing.js';
import { groupBy, mapConcurrently } from '../collections.js';
import { namespaceExists } from '../engine/observe/cluster.js';
import { ignoring } from '../kube/errors.js';
import type { Freeze } from '../protocol/failures.js';
import { formatProblem, messageOf, type Problem } from '../protocol/problems.js';
import { count } from '../protocol/text.js';
import { byTargets } from '../rollouts/text.js';
import type { FleetAccess } from './access.js';
import { deploymentsOf, environmentNamed, type Place } from './places.js';
import { targetsIn } from './schema.js';

type Namespace = Pick<Place, 'context' | 'namespace'>;

export function freezeEnvironment(fleet: FleetAccess, env: string, request: FreezeRequest): Promise<Freeze[]> {
  const common = { ...request, until: freezeOf(request).until, environment: labelOf(fleet, env) };
  return inEveryNamespace(fleet, env, 'frozen', (place) => freezeAt(fleet, place, common));
}

export async function unfreezeEnvironment(fleet: FleetAccess, env: string): Promise<Freeze[]> {
  const lifted = await inEveryNamespace(fleet, env, 'unfrozen', (place) => fleet.client.at(place).unfreeze(place));
  return lifted.filter((each) => each !== undefined);
}

/** A release that is new to a frozen environment may bring a namespace of its own. */
export async function extendFreeze(fleet: FleetAccess, env: string, places: Place[]): Promise<void> {
  const rows = (await fleet.status({ env })).releases;
  const freeze = rows.find(({ frozen }) => frozen?.environment === labelOf(fleet, env))?.frozen;
  const isOpen = ({ name, namespace }: Place): boolean =>
    rows.some((row) => row.target === name && row.namespace === namespace && row.health === 'absent' && !row.frozen);
  if (freeze) await mapConcurrently(places.filter(isOpen), (place) => freezeAt(fleet, place, freeze));
}

function labelOf({ file }: FleetAccess, env: string): string {
  return `${file.metadata.name}/${env}`;
}

async function freezeAt(
  { client }: FleetAccess,
  { context, namespace }: Namespace,
  request: FreezeRequest & Pick<Freeze, 'environment'>,
): Promise<Freeze> {
  const { kube } = client.sources.clusterAt(context);
  if (!(await namespaceExists(kube, namespace)))
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }).catch(ignoring(409));
  return client.at({ context }).freeze({ ...request, namespace });
}

async function inEveryNamespace<T>(
  fleet: FleetAccess,
  env: string,
  state: string,
  task: (place: Namespace) => Promise<T>,
): Promise<T[]> {
  const ofTargets = targetsIn(fleet.file, environmentNamed(fleet.file, env)).flatMap(({ namespace, ...target }) =>
    namespace ? { ...target, namespace } : [],
  );
  const ofReleases = await mapConcurrently(deploymentsOf(fleet.file, 'all', env), (each) => fleet.placesOf(each));
  const places = groupBy([...ofTargets, ...ofReleases.flat()], ({ context, namespace }) => `${namespace} ${context}`);
  const failures: [string, Problem[]][] = [];
  const results = await fleet.withContexts((contexts) =>
    mapConcurrently(places.values(), async ([{ name, context, namespace }]) => {
      try {
        const { outage } = await contexts.of({ context });
        if (outage) throw new Unavailable(outage);
        return [await task({ context, namespace })];
      } catch (error) {
        failures.push([name, [{ message: messageOf(error) }]]);
        return [];
      }
    }),
  );
  if (failures.length === 0) return results.flat();
  const head = `${failures.length} of the ${count(places.size, 'namespace')} of ${env} could not be ${state}. Any others were.`;
  throw new Unavailable([head, ...byTargets(failures).map(formatProblem)].join('\n  '));
}

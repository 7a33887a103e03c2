import { setMaxListeners } from 'node:events';
import { ClusterAccess } from '../client/cluster.js';
import { Unavailable } from '../client/errors.js';
import { Runs } from '../client/runs.js';
import { groupBy, mapConcurrently } from '../collections.js';
import { probe } from '../engine/observe/cluster.js';
import { readOverview, type Overview, type OverviewScope } from '../inspect/overview.js';
import type { Selection } from '../kube/kube.js';
import { listWatched } from '../kube/watched-lists.js';
import type { KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { shellWord } from '../protocol/text.js';
import { DEFAULT_TASK_QUEUE, releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { Rollouts } from '../rollouts/client/index.js';
import type { OpenRollout } from '../rollouts/client/runs.js';
import { rolloutLabel } from '../rollouts/protocol.js';
import type { LoadedFleet } from './load.js';
import { Patience } from './patience.js';
import { deploymentsOf, environmentNamed, refuseName, rolloutNameOf, type Deployment, type Place } from './places.js';
import { targetsIn } from './schema.js';
import {
  mayReach,
  selected,
  standingOf,
  withBehind,
  type FleetStatus,
  type StatusOptions,
  type Waits,
} from './standing.js';

export interface StatusSources {
  clusterAt(context: string | undefined): ClusterAccess;
  runs(): Promise<Runs>;
  rollouts: Rollouts;
}

const LONGEST_READ_MS = 20_000;

export async function statusOfFleet(
  fleet: LoadedFleet,
  sources: StatusSources,
  placesOf: (deployment: Deployment) => Promise<Place[]>,
  options: StatusOptions,
): Promise<FleetStatus> {
  const { name } = fleet.metadata;
  const chosen = options.env === undefined ? undefined : environmentNamed(fleet, options.env);
  for (const target of options.targets ?? [])
    if (!fleet.spec.targets.some((each) => each.name === target)) refuseName('target', target, fleet.spec.targets);
  const environments = fleet.spec.environments.filter(
    (each) => !chosen || [chosen.name, chosen.from].includes(each.name),
  );
  const deployments = environments.flatMap((each) => deploymentsOf(fleet, 'all', each.name));
  const all = (
    await mapConcurrently(deployments, async (deployment) =>
      (await placesOf(deployment)).map((place) => ({ deployment, place })),
    )
  ).flat();
  const contexts = new Set(environments.flatMap((each) => targetsIn(fleet, each)).map(({ context }) => context));
  const byContext = groupBy(all, ({ place }) => place.context);
  const patience = new Patience();
  const [waits, clusters] = await Promise.all([
    readWaits(sources, `${name}.`, patience),
    Promise.all(
      [...contexts].map(async (context) => {
        const namespaces = [...new Set(byContext.get(context)?.map(({ place }) => place.namespace))];
        return [context, await readCluster(sources.clusterAt(context), { namespaces }, options, patience)] as const;
      }),
    ).then((entries) => new Map(entries)),
  ]);

  const rows = all.map(({ deployment, place }) => {
    const subject = {
      name: deployment.release.name,
      environment: deployment.environment.name,
      target: place.name,
      namespace: place.namespace,
    };
    return standingOf(subject, clusters.get(place.context) ?? '', waits, {
      rolloutName: rolloutNameOf(deployment),
      taskQueue: place.taskQueue,
    });
  });
  // Two contexts may lead to one cluster.
  const listed = new Set(rows.map((row) => `${row.environment} ${releaseLabel(row)}`));
  const unlisted = [...clusters].flatMap(([context, cluster]) =>
    [...(typeof cluster === 'string' ? [] : cluster.releases.values())].flatMap(({ release, revision }) => {
      const { fleet: owner, environment = '' } = revision?.version ?? {};
      const isRead = !options.env || environment === options.env;
      return owner === name && isRead && listed.size < listed.add(`${environment} ${releaseLabel(release)}`).size
        ? { ...release, environment, context, toRemove: removalOf(fleet, release, context) }
        : [];
    }),
  );
  const shown = environments
    .filter((each) => !options.env || each.name === options.env)
    .map(({ name, from }) => ({ name, from }));
  return {
    releases: selected(withBehind(rows, fleet), options),
    environments: shown,
    rollouts: [...waits.rollouts.values()]
      .flat()
      .filter((each) => each.name.startsWith(`${name}.${options.env ? `${options.env}.` : ''}`)),
    unlisted,
    temporalOutage: waits.outage,
  };
}

export async function statusOfCluster(
  sources: StatusSources,
  { context, taskQueue = DEFAULT_TASK_QUEUE }: { context?: string; taskQueue?: string },
  { namespace, ...options }: StatusOptions & { namespace?: string },
): Promise<FleetStatus> {
  const access = sources.clusterAt(context);
  const scope = { namespaces: [access.refer({ name: '', namespace }).namespace], isLimited: namespace !== undefined };
  const patience = new Patience();
  const [waits, cluster] = await Promise.all([
    readWaits(sources, '', patience),
    readCluster(access, scope, options, patience),
  ]);
  const [refusal] = typeof cluster === 'string' ? [cluster] : cluster.forbidden.values();
  if (typeof cluster === 'string' || refusal) throw new Unavailable(refusal);
  const rows = [...cluster.releases.values()].map(({ release, revision }) =>
    standingOf({ ...release, environment: release.namespace, target: context ?? '' }, cluster, waits, {
      rolloutName: revision?.partOf?.replace(rolloutLabel(''), '') ?? release.name,
      taskQueue,
    }),
  );
  const environments = [...new Set(rows.map((row) => row.environment))].sort().map((name) => ({ name }));
  return {
    releases: selected(rows, options),
    environments,
    rollouts: [...waits.rollouts.values()]
      .flat()
      .filter(
        (each) =>
          namespace === undefined ||
          (mayReach(each, namespace) && rows.some(({ rollout }) => rollout?.name === each.name)),
      ),
    unlisted: [],
    temporalOutage: waits.outage,
  };
}

/** Gives the reason if the cluster cannot be read. */
async function readCluster(
  access: ClusterAccess,
  scope: OverviewScope,
  { isRepeated }: StatusOptions,
  patience: Patience,
): Promise<Overview | string> {
  try {
    const { outage } = await patience.ask(
      access,
      () => probe(access.kube),
      `the cluster at ${access.kube.server} does not answer`,
    );
    if (outage) return outage;
    const signal = AbortSignal.timeout(LONGEST_READ_MS);
    setMaxListeners(0, signal);
    const list = isRepeated
      ? (selection: Selection): Promise<KubeObject[]> => listWatched(access.kube, selection, signal)
      : undefined;
    const overview = await readOverview(access.kube.with({ signal }), { ...scope, list });
    patience.clusterWasRead();
    return overview;
  } catch (error) {
    return messageOf(error);
  }
}

async function readWaits(sources: StatusSources, namePrefix: string, patience: Patience): Promise<Waits> {
  const read = async (): Promise<Answer> => {
    const [runs, rollouts] = await Promise.all([sources.runs(), sources.rollouts.runs()]);
    const [open, approvals] = await runs.client.withDeadline(Date.now() + LONGEST_READ_MS, () =>
      Promise.all([rollouts.open(), runs.awaitingApproval().catch(() => [])]),
    );
    return { open, approvals };
  };
  type Answer = { open: OpenRollout[]; approvals: { release: string; taskQueue: string }[]; outage?: string };
  const { open = [], approvals = [], outage } = await patience.ask(sources.rollouts, read, 'Temporal does not answer');
  return {
    rollouts: groupBy(
      open.filter(({ name }) => name.startsWith(namePrefix)),
      ({ name }) => name,
    ),
    approvals: new Set(approvals.map(({ release, taskQueue }) => `${release} ${taskQueue}`)),
    outage,
  };
}

/** It names the namespace, since the Fleet may list a release of that name in another. */
function removalOf({ spec }: LoadedFleet, { name, namespace }: ReleaseRef, context: string | undefined): string {
  const { taskQueue } = spec.targets.find((each) => each.context === context) ?? {};
  const flags = Object.entries({ '-n': namespace, '--context': context, '--task-queue': taskQueue }).flatMap(
    ([flag, value]) => (value ? [flag, value] : []),
  );
  return ['falsework', 'destroy', name, ...flags].map(shellWord).join(' ');
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientOptions, Falsework } from '../client/client.js';
import { NotFound, unlessNotFound } from '../client/errors.js';
import type { FreezeRequest } from '../client/freezing.js';
import { groupBy, mapConcurrently } from '../collections.js';
import { inScratch } from '../programs.js';
import type { Freeze } from '../protocol/failures.js';
import type { DestroyOptions } from '../protocol/options.js';
import { InvalidInput, ofNamed, refuse, refuseAny, type Problem } from '../protocol/problems.js';
import type { ShownVersion } from '../protocol/version.js';
import type { DestroyResult, ReleaseRef } from '../protocol/workflows.js';
import type { RevisionInfo } from '../release/summaries.js';
import type { RolloutDiff } from '../rollouts/client/diff.js';
import type { RolloutHandle } from '../rollouts/client/handle.js';
import type { Rollouts } from '../rollouts/client/index.js';
import type { OpenRollout } from '../rollouts/client/runs.js';
import type { Contexts } from '../rollouts/client/targets.js';
import type { RolloutRequest } from '../rollouts/contract.js';
import type { UndoRequest } from '../rollouts/protocol.js';
import { FleetAccess } from './access.js';
import { Changes, shortKeyOf, type Change, type ChangeRequest } from './changes.js';
import { extendFreeze, freezeEnvironment, unfreezeEnvironment } from './freezes.js';
import type { LoadedFleet } from './load.js';
import {
  deploymentsOf,
  environmentNamed,
  placesOf,
  rolloutNameOf,
  serviceAccountOf,
  type Deployment,
} from './places.js';
import { planRollback, rollBack, type RollbackPlan, type RollbackRequest } from './rollback.js';
import { runsIn, targetsIn } from './schema.js';
import type { FleetStatus, StatusOptions } from './standing.js';

/** One release or some by name, or `'all'` for every one that is enabled in the environment. */
export type Releases = string | string[];

interface InEnvironment {
  env: string;
}

interface SomeTargets extends InEnvironment {
  /** By name. All of the environment by default. */
  targets?: string[];
}

type PreviewRequest = ChangeRequest & SomeTargets & { /** Of a promotion, and not of a deploy. */ promote?: boolean };

export interface FleetRollouts {
  rollouts: { release: string; version: ShownVersion; run: RolloutHandle }[];
  warnings: Problem[];
}

export interface FleetDiff {
  changed: boolean;
  releases: (RolloutDiff & { name: string; version?: { commit?: string; key: string } })[];
}

/** A release in one target, and a client for that target's cluster. */
export interface FleetTarget {
  name: string;
  wave: string;
  context?: string;
  taskQueue: string;
  serviceAccount?: string;
  release: ReleaseRef;
  client: Falsework;
}

/** A diff needs no Temporal. It asks only for the parameters of a deploy that is still on its way. */
const DIFF_PATIENCE_MS = 1500;

/** Which releases run where. It holds no state: a change is a Rollout, and what runs is read from the clusters. */
export class Fleet {
  private readonly access: FleetAccess;

  constructor(
    private readonly file: LoadedFleet,
    options: ClientOptions,
    private readonly client: Falsework,
  ) {
    this.access = new FleetAccess(file, options, client);
  }

  get environments(): { name: string; from?: string; targets: string[] }[] {
    return this.file.spec.environments.map((each) => ({
      name: each.name,
      from: each.from,
      targets: targetsIn(this.file, each).map(({ name }) => name),
    }));
  }

  get name(): string {
    return this.file.metadata.name;
  }

  /** Rolls out the working tree. If any release is refused, none starts. Throws `InvalidInput`. */
  startDeploy(releases: Releases, request: ChangeRequest): Promise<FleetRollouts> {
    return this.start(releases, { ...request, promote: false });
  }

  /** Rolls out the version that the environment's `from` runs. */
  startPromotion(releases: Releases, request: ChangeRequest): Promise<FleetRollouts> {
    return this.start(releases, { ...request, promote: true });
  }

  /** It writes nothing. What would refuse a release is among that release's problems. */
  diff(releases: Releases, request: PreviewRequest): Promise<FleetDiff> {
    return this.withChanges(releases, request, async (outcomes) => {
      const all = await mapConcurrently(outcomes, async ({ name, change, problems }) => {
        const blank = { name, changed: false, groups: [], unreachable: [], problems, warnings: [] };
        if (!change) return problems.length > 0 ? blank : { ...blank, warnings: [notPromoted(name)] };
        const diff = await this.client.rollouts.diff(change).catch((error: unknown) => {
          if (!(error instanceof InvalidInput)) throw error;
          return { ...blank, problems: error.problems, warnings: change.given.warnings };
        });
        // The worker's checks repeat some of the client's.
        const others = diff.problems.filter(
          ({ message }) => !problems.some((known) => message.startsWith(known.message)),
        );
        return {
          ...diff,
          name,
          version: { commit: change.version.commit, key: shortKeyOf(change.version) },
          problems: [...problems, ...others],
        };
      });
      return { changed: all.some(({ changed }) => changed), releases: all };
    });
  }

  /** A Rollout that makes exactly the changes of the diff, or is refused. */
  saveDiff(release: string, request: Omit<PreviewRequest, 'targets'>): ReturnType<Rollouts['saveDiff']> {
    return this.withChanges([release], request, (outcomes) => {
      const [change] = changesAmong(outcomes) as [Change];
      return this.client.rollouts.saveDiff(change, { commit: change.version.commit });
    });
  }

  render(release: string, request: PreviewRequest): ReturnType<Rollouts['render']> {
    return this.withChanges(
      [release],
      request,
      ([outcome]) => {
        if (!outcome?.change) throw new InvalidInput(outcome?.problems ?? []);
        return this.client.rollouts.render(outcome.change);
      },
      { isOffline: true },
    );
  }

  /** Returns every target to the version before, the last wave first. A Rollout under way is stopped and undone. */
  async startRollback(release: string, { env, ...request }: RollbackRequest & InEnvironment): Promise<RolloutHandle> {
    return rollBack(this.access, this.deploymentOf(release, env), request);
  }

  /** What `startRollback` would do. It writes nothing. With `tries`, it throws if a target would refuse that request. */
  async planRollback(release: string, { env, tries }: InEnvironment & { tries?: UndoRequest }): Promise<RollbackPlan> {
    return planRollback(this.access, this.deploymentOf(release, env), tries);
  }

  /** The current Rollout of a release in an environment, to follow, approve, pause or cancel. Throws `NotFound`. */
  async rollout(release: string, { env }: InEnvironment): Promise<RolloutHandle> {
    const [first] = await this.targets(release, { env });
    return (first?.client ?? this.client).rollouts.get(this.rolloutName(release, { env }));
  }

  /** The release and the environment of one of this Fleet's Rollouts. */
  ofRollout(name: string): (InEnvironment & { release: string }) | undefined {
    const all = this.file.spec.environments.flatMap((each) => deploymentsOf(this.file, 'all', each.name));
    const found = all.find((each) => rolloutNameOf(each) === name);
    return found && { release: found.release.name, env: found.environment.name };
  }

  rolloutName(release: string, { env }: InEnvironment): string {
    return rolloutNameOf(this.deploymentOf(release, env));
  }

  /** The Rollouts that run or are queued in an environment, by release. It takes one listing, which may lag by a moment. */
  async openRollouts({ env }: InEnvironment): Promise<(OpenRollout & { release: string })[]> {
    const prefix = `${this.name}.${env}.`;
    return (await (await this.client.rollouts.runs()).open(prefix)).map((each) => ({
      ...each,
      release: each.name.slice(prefix.length),
    }));
  }

  /** In the order of their waves. The release may be one that the file no longer lists. */
  async targets(name: string, { env, targets }: SomeTargets): Promise<FleetTarget[]> {
    const environment = environmentNamed(this.file, env);
    const release = this.file.spec.releases.find((each) => each.name === name && runsIn(each, environment));
    const leftovers = release ? [] : (await this.status({ env })).unlisted.filter((each) => each.name === name);
    if (!release && leftovers.length === 0) this.deploymentOf(name, env);
    const all = await placesOf(
      { fleet: this.file, release: release ?? { name }, environment },
      this.access.defaults,
      targets,
    );
    const places = release
      ? all
      : leftovers.flatMap(({ context, namespace }) => {
          const near = all.filter((each) => each.context === context);
          const place = near.find((each) => each.namespace === namespace) ?? (targets ? undefined : near[0]);
          return place ? { ...place, namespace } : [];
        });
    return places.map((place) => ({
      name: place.name,
      wave: place.wave.name,
      context: place.context,
      taskQueue: place.taskQueue,
      serviceAccount: serviceAccountOf(place),
      release: { name, namespace: place.namespace },
      client: this.client.at(place),
    }));
  }

  /** Each target's revisions, oldest first. */
  async history(
    release: string,
    where: SomeTargets & { all?: boolean },
  ): Promise<(RevisionInfo & { target: string })[]> {
    const all = await mapConcurrently(await this.targets(release, where), async ({ name, client, release }) =>
      ((await client.history(release, where).catch(unlessNotFound)) ?? []).map((revision) => ({
        target: name,
        ...revision,
      })),
    );
    if (all.every(({ length }) => length === 0))
      throw new NotFound(`${release} has never been deployed to ${where.env}.`);
    return all.flat().sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  }

  /** The last wave first. Each target is checked before any is touched. */
  async destroy(
    release: string,
    { env, targets, ...options }: DestroyOptions & SomeTargets,
  ): Promise<(DestroyResult & { target: string })[]> {
    const all = await this.targets(release, { env, targets });
    const name = [this.name, env, release].join('.');
    if (!options.dryRun && (await (await this.client.rollouts.runs()).requests(name)).length > 0)
      refuse(`a Rollout of ${release} is under way in ${env}; cancel it first`);
    const destroyIn = (some: FleetTarget[], dryRun?: boolean): Promise<(DestroyResult & { target: string })[]> =>
      mapConcurrently(some, async ({ name, client, release, serviceAccount }) => ({
        target: name,
        ...(await client.destroy(release, { serviceAccount, ...options, dryRun })),
      }));
    const planned = await destroyIn(all, true);
    if (options.dryRun) return planned;
    const results = [];
    for (const wave of groupBy(all.toReversed(), ({ wave }) => wave).values()) results.push(...(await destroyIn(wave)));
    return results;
  }

  status(options: StatusOptions = {}): Promise<FleetStatus> {
    return this.access.status(options);
  }

  /** Freezes every namespace of an environment. If a cluster does not answer, the others are frozen, and it throws. */
  async freeze({ env, ...request }: FreezeRequest & InEnvironment): Promise<Freeze[]> {
    return freezeEnvironment(this.access, env, request);
  }

  /** Returns the freezes that were in force. */
  async unfreeze({ env }: InEnvironment): Promise<Freeze[]> {
    return unfreezeEnvironment(this.access, env);
  }

  private async start(releases: Releases, request: ChangeRequest & { promote: boolean }): Promise<FleetRollouts> {
    const { env, only, params, set, unset, promote, ...options } = request;
    return this.withChanges(
      releases,
      request,
      async (outcomes, contexts) => {
        const changes = changesAmong(outcomes);
        const everywhere = changes.flatMap(({ places }) => places);
        if (changes.some(({ isFirstInstall }) => isFirstInstall)) await extendFreeze(this.access, env, everywhere);
        const started = await mapConcurrently(changes, async (change) => {
          const { commit, params } = change.version;
          const rollouts = await this.access.rolloutsFor(change.places, contexts);
          const run = await rollouts.start(change, { ifBusy: 'wait', ...options, commit });
          return { release: change.deployment.release.name, version: { commit, params }, run };
        });
        return {
          rollouts: started,
          warnings: outcomes.flatMap(({ name, change }) => (change ? [] : notPromoted(name))),
        };
      },
      { needsTemporal: true },
    );
  }

  private withChanges<T>(
    releases: Releases,
    { promote, ...request }: PreviewRequest,
    task: (outcomes: Outcome[], contexts: Contexts) => Promise<T>,
    { needsTemporal = false, isOffline = false } = {},
  ): Promise<T> {
    const deployments = deploymentsOf(this.file, releases, request.env);
    const connecting = this.client.rollouts.runs();
    const runs = needsTemporal
      ? connecting
      : Promise.race([connecting.catch(() => undefined), sleep(DIFF_PATIENCE_MS, undefined, { ref: false })]);
    runs.catch(() => undefined);
    const requestsOf = async (deployment: Deployment): Promise<RolloutRequest[]> =>
      (await runs)?.requests(rolloutNameOf(deployment)) ?? [];
    const wasCancelled = async (deployment: Deployment): Promise<boolean> =>
      (await runs)?.wasCancelled(rolloutNameOf(deployment)) ?? false;
    return this.access.withContexts((contexts) =>
      inScratch('commits', async (scratch) => {
        if (deployments[0]) await placesOf(deployments[0], this.access.defaults, request.targets);
        const changes = new Changes(
          this.file,
          { contexts, scratch, requestsOf, wasCancelled, isOffline, placesOf: (each) => this.access.placesOf(each) },
          request,
        );
        const outcomes = await mapConcurrently(deployments, async (deployment): Promise<Outcome> => {
          const { name } = deployment.release;
          try {
            const change = await (promote
              ? changes.promotion(deployment, { ifAny: releases === 'all' })
              : changes.deploy(deployment));
            return { name, change, problems: change?.refusals ?? [] };
          } catch (error) {
            if (!(error instanceof InvalidInput)) throw error;
            return { name, problems: error.problems };
          }
        });
        return task(outcomes, contexts);
      }),
    );
  }

  private deploymentOf(release: string, env: string): Deployment {
    return deploymentsOf(this.file, [release], env)[0] as Deployment;
  }
}

/** It has no change and no problem if there is nothing of it to promote. */
interface Outcome {
  name: string;
  change?: Change;
  problems: Problem[];
}

function changesAmong(outcomes: Outcome[]): Change[] {
  refuseAny(outcomes.flatMap(({ name, problems }) => problems.map((problem) => ofNamed(name, problem))));
  return outcomes.flatMap(({ change }) => change ?? []);
}

function notPromoted(name: string): Problem {
  return { message: `${name} is left out, since the environment before does not run it` };
}

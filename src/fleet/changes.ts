import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { mapConcurrently, remembered } from '../collections.js';
import { pathFrom } from '../input/files.js';
import { readOverview, type Overview } from '../inspect/overview.js';
import { bytesOf } from '../plan/limits.js';
import { pathIn } from '../plan/merging.js';
import { shortDigest } from '../plan/names.js';
import { touches } from '../plan/overrides.js';
import type { DeployOptions } from '../protocol/options.js';
import { refuse, type Problem } from '../protocol/problems.js';
import { versionKey, type Version } from '../protocol/version.js';
import { releaseLabel } from '../protocol/workflows.js';
import type { ReadRollout } from '../rollouts/client/index.js';
import { Contexts } from '../rollouts/client/targets.js';
import type { RolloutRequest } from '../rollouts/contract.js';
import { byTargets } from '../rollouts/text.js';
import { compile, withVersion } from './compile.js';
import { Repository } from './git.js';
import type { LoadedFleet } from './load.js';
import {
  environmentParamsOf,
  givenFor,
  isAmong,
  layered,
  nearMissesIn,
  separateSecrets,
  targetParamsOf,
  without,
  type ParamRequest,
  type Params,
} from './params.js';
import {
  declarationsIn,
  deploymentsOf,
  environmentNamed,
  type Declarations,
  type Deployment,
  type Place,
} from './places.js';
import { lastVersionIn, newestRevisionIn, readPresent, refusalsOf, unprovenIn, type Present } from './present.js';
import { fetchRefusals, testedVersionIn } from './promotion.js';
import { runsIn, type FleetRelease } from './schema.js';
import { CommitTree, SourceTree, WorkingTree, type Export } from './trees.js';

/** The deploy options hold for every target. */
export interface ChangeRequest extends ParamRequest, Omit<DeployOptions, 'params' | 'commit' | 'dryRun'> {
  env: string;
  /** The `key` of a version in a diff. Any other version is then refused. */
  only?: string;
}

/** What a command is to roll out of one release. */
export interface Change extends ReadRollout {
  deployment: Deployment;
  places: Place[];
  version: Version;
  isFirstInstall: boolean;
  /** Why it may not be deployed, although it can be compared. */
  refusals: Problem[];
}

export interface ChangeSources {
  contexts: Contexts;
  placesOf(deployment: Deployment): Promise<Place[]>;
  /** The Rollouts of a deployment that run or are queued. */
  requestsOf(deployment: Deployment): Promise<RolloutRequest[]>;
  /** Whether someone stopped its last Rollout, if Temporal knows. */
  wasCancelled(deployment: Deployment): Promise<boolean>;
  /** A folder for the commits that are promoted. */
  scratch: string;
  /** Goes on without the parameters that a cluster keeps, if it does not answer. */
  isOffline?: boolean;
}

interface Candidate {
  tree: SourceTree;
  params: Params;
  warnings?: Problem[];
  /** Asked once the source has been read. */
  identify: () => Promise<Pick<Version, 'commit' | 'lineage' | 'fetched'> & { refusals?: string[] }>;
}

/** Works out what one command deploys or promotes. It writes nothing, and reads each cluster and commit once. */
export class Changes {
  private readonly repository: Promise<Repository | undefined>;
  private readonly exports = new Map<string, Promise<Export>>();
  private readonly overviews = new Map<string | undefined, Promise<Overview>>();

  constructor(
    private readonly fleet: LoadedFleet,
    private readonly sources: ChangeSources,
    private readonly request: ChangeRequest & { targets?: string[] },
  ) {
    this.repository = Repository.around(fleet.baseDir);
    this.repository.catch(() => undefined);
  }

  /** The working tree, with the parameters that were given earlier in the environment. */
  async deploy(deployment: Deployment): Promise<Change> {
    const { release, environment } = deployment;
    const [present, repository] = await Promise.all([this.presentIn(deployment), this.repository]);
    const last = lastVersionIn(present);
    const [lost] = present.outages;
    if (lost && present.records.length === 0 && !this.sources.isOffline)
      refuse(`the parameters that are kept in ${environment.name} cannot be read: ${lost.outage}`);

    const tree = new WorkingTree(this.fleet.baseDir);
    const declarations = await this.declarationsOf(release, tree);
    const { unset = [] } = this.request;
    const kept = without(last?.params ?? {}, [
      ...unset,
      ...(await this.overriddenAmong(last?.hiddenParams, deployment, declarations)),
    ]);
    const isKept = (name: string): boolean =>
      touches(last?.params ?? {}, name) || Boolean(last?.secretParams?.includes(name));
    const warnings = unset
      .filter((name) => !isKept(name))
      .map((name) => ({
        message: `"${name}" is not kept for ${release.name} in ${environment.name}, so there is nothing to unset`,
      }));
    for (const name of release.chart ? [] : Object.keys(kept).map((key) => String(pathIn(key)[0])))
      if (!Object.hasOwn(declarations.parameters, name) && Object.keys(declarations.parameters).length > 0)
        refuse(`"${name}" was given earlier in ${environment.name}, and is no longer declared; pass --unset ${name}`);

    const identify = async (): ReturnType<Candidate['identify']> => ({
      commit: repository && repository.head + ((await repository.isDirty(tree.files)) ? '-dirty' : ''),
      lineage: await repository?.lineageOf(repository.head),
      fetched: fetchedBy(tree),
      refusals: await this.leftUndecided(deployment, present),
    });
    const params = layered(release, kept, givenFor(release, this.request));
    return this.read(deployment, present, declarations, { tree, params, warnings, identify });
  }

  /** The version that the environment before has tested. With `ifAny`, nothing if that has none of the release. */
  async promotion(deployment: Deployment, { ifAny = false } = {}): Promise<Change | undefined> {
    const { fleet, release, environment } = deployment;
    if (!environment.from)
      refuse(`${environment.name} has no "from", so nothing is promoted to it; deploy to it instead`);
    if (this.request.unset?.length) refuse('a promotion takes a version as it is, so it takes no --unset');
    const source = { ...deployment, environment: environmentNamed(fleet, environment.from) };
    const places = runsIn(release, source.environment) ? await this.sources.placesOf(source) : [];
    const tested = await readPresent(this.sources.contexts, source, places);
    if (tested.outages.length === 0 && !newestRevisionIn(tested))
      return ifAny ? undefined : refuse(`${environment.from} does not run it`);

    const overviews = new Map(
      await mapConcurrently(
        tested.records,
        async ({ place }) => [place, await this.overviewAt(place, source)] as const,
      ),
    );
    const { version, hidden, warnings } = testedVersionIn(source, tested, (place) =>
      overviews.get(place)?.releases.get(releaseLabel({ name: release.name, namespace: place.namespace })),
    );
    const repository =
      (await this.repository) ??
      refuse(`${fleet.file} is in no git repository, and a promotion reads its source from one`);
    const tree = new CommitTree(
      await this.export(repository, version.commit ?? ''),
      relative(repository.root, realpathSync(fleet.baseDir)),
    );
    const declarations = await this.declarationsOf(release, tree);
    const given = givenFor(release, this.request);
    const [plain, secret] = separateSecrets(release, declarations, given);
    const overridden = await this.overriddenAmong(hidden, deployment, declarations);
    const stranded = hidden
      .filter((name) => !overridden.includes(name) && !touches(given, name))
      .map(
        (name) =>
          `"${name}" ends up in a Secret, so its value in ${environment.from} is not promoted; set it for ${environment.name} in the Fleet, or give it with --set`,
      );
    for (const name of Object.keys(without(plain, hidden)))
      refuse(`a promotion takes a version as it is, so only secret parameters may be given, and "${name}" is none`);

    const identify = (): ReturnType<Candidate['identify']> =>
      Promise.resolve({
        commit: version.commit,
        lineage: version.lineage,
        fetched: fetchedBy(tree, version.fetched),
        refusals: [...stranded, ...fetchRefusals(deployment, version, tree)],
      });
    const untravelled = (version.secretParams ?? [])
      .filter((name) => !touches(secret, name))
      .map((name) => ({ message: `"${name}" is secret, so its value in ${environment.from} is not promoted` }));
    const params = layered(release, without(version.params, hidden), given);
    return this.read(deployment, await this.presentIn(deployment), declarations, {
      tree,
      params,
      warnings: [...warnings, ...untravelled],
      identify,
    });
  }

  private async read(
    deployment: Deployment,
    present: Present,
    declarations: Declarations,
    { tree, params, warnings = [], identify }: Candidate,
  ): Promise<Change> {
    const { fleet, release, environment } = deployment;
    const { env, only, params: given, set, unset = [], targets, ...options } = this.request;
    const all = await this.sources.placesOf(deployment);
    const inValues: Problem[] = [];
    const environmentParams = await environmentParamsOf(deployment, (found) => inValues.push(...found));
    const layers = [
      { owner: `environment ${env}`, params: environmentParams },
      ...all.map((place) => ({
        owner: `target ${place.name}`,
        params: targetParamsOf(deployment, declarations, place),
      })),
    ];
    for (const [key, value] of Object.entries(givenFor(release, this.request))) {
      const { owner } = layers.find((layer) => touches(layer.params, key, value)) ?? {};
      if (owner)
        refuse(
          `the Fleet sets "${key}" for ${owner}, so the value that was given would have no effect; change it in ${fleet.file}`,
        );
    }

    const [plain, secret] = separateSecrets(release, declarations, params);
    const isForgotten = (name: string): boolean =>
      (release.chart !== undefined || Object.hasOwn(declarations.parameters, String(pathIn(name)[0]))) &&
      ![params, ...layers.map((layer) => layer.params)].some((layer) => touches(layer, name));
    const forgotten = (lastVersionIn(present)?.secretParams ?? []).filter(
      (name) => !isAmong(unset, name) && isForgotten(name),
    );

    const places = all.filter(({ name }) => targets?.includes(name) ?? true);
    const read = await compile(
      this.sources.contexts,
      { deployment, places, tree, declarations, params, environmentParams },
      options,
    );
    const { refusals = [], ...identity } = await identify();
    const secretParams = Object.keys(secret).length > 0 ? Object.keys(secret).sort() : undefined;
    const version = {
      fleet: fleet.metadata.name,
      environment: environment.name,
      params: plain,
      secretParams,
      ...identity,
    };
    if (bytesOf(plain) > LARGEST_PARAMS)
      refuse(
        `the parameters that commands give may come to ${LARGEST_PARAMS / 1024} KB; name a file of values in the Fleet instead`,
      );

    const messages = [
      ...forgotten.map(
        (name) =>
          `"${name}" is secret, so the value that was given earlier in ${env} was not kept; give it again, or deploy with --unset ${name}`,
      ),
      ...refusals,
      ...(only === undefined || only === shortKeyOf(version)
        ? []
        : ['its version is no longer the one that was reviewed']),
      ...(await refusalsOf(version, present, options, await this.repository)),
    ];
    const isFirstInstall = present.records.some(({ record }) => record.revisions.length === 0);
    const nearMisses = byTargets(places.map((place) => [place.name, nearMissesIn(declarations, place)]));
    return {
      ...withVersion(
        {
          ...read,
          given: { ...read.given, warnings: [...read.given.warnings, ...inValues, ...warnings, ...nearMisses] },
        },
        version,
      ),
      deployment,
      places,
      version,
      isFirstInstall,
      refusals: messages.map((message) => ({ message })),
    };
  }

  /** Someone stopped these values, and some may run by now. So neither keeping nor dropping them is safe. */
  private async leftUndecided(deployment: Deployment, present: Present): Promise<string[]> {
    const { release, environment } = deployment;
    const [given, { unset = [] }] = [givenFor(release, this.request), this.request];
    const names = unprovenIn(present).filter((name) => !isAmong(unset, name) && !touches(given, name));
    const newest = newestRevisionIn(present);
    const wasStopped = newest?.outcome === 'cancelled' || newest?.rollbackTo !== undefined;
    if (names.length === 0 || !(wasStopped || (await this.sources.wasCancelled(deployment)))) return [];
    return names.map(
      (name) =>
        `since a cancel or a rollback, not all of ${environment.name} runs the "${name}" that is kept; say which value is meant, with --set ${name}=VALUE or --unset ${name}`,
    );
  }

  /** The parameters that the Fleet sets for every target of an environment. */
  private async overriddenAmong(
    names: string[] = [],
    deployment: Deployment,
    declarations: Declarations,
  ): Promise<string[]> {
    if (names.length === 0) return [];
    const [common, places] = await Promise.all([environmentParamsOf(deployment), this.sources.placesOf(deployment)]);
    return names.filter(
      (name) =>
        touches(common, name) ||
        places.every((place) => touches(targetParamsOf(deployment, declarations, place), name)),
    );
  }

  private async presentIn(deployment: Deployment): Promise<Present> {
    // In this order, since a Rollout that ends in between has left its version in the records.
    const requests = await this.sources.requestsOf(deployment);
    return readPresent(this.sources.contexts, deployment, await this.sources.placesOf(deployment), requests);
  }

  private declarationsOf({ source }: FleetRelease, tree: SourceTree): Promise<Declarations> {
    return source ? declarationsIn(pathFrom(tree.baseDir, source), tree) : Promise.resolve({ parameters: {} });
  }

  private overviewAt(place: Place, { fleet, environment }: Deployment): Promise<Overview> {
    return remembered(this.overviews, place.context, async () => {
      const everything = await mapConcurrently(deploymentsOf(fleet, 'all', environment.name), (each) =>
        this.sources.placesOf(each),
      );
      const namespaces = [
        ...new Set(
          everything
            .flat()
            .filter(({ context }) => context === place.context)
            .map(({ namespace }) => namespace),
        ),
      ];
      return readOverview((await this.sources.contexts.of(place)).cluster.kube, { namespaces });
    });
  }

  private export(repository: Repository, commit: string): Promise<Export> {
    return remembered(this.exports, commit, async () => {
      const root = join(this.sources.scratch, shortDigest(commit));
      return { commit, root, missing: await repository.export(commit, root), built: new Map() };
    });
  }
}

/** A record holds ten versions. */
const LARGEST_PARAMS = 64 * 1024;

function fetchedBy({ fetched }: SourceTree, earlier: Version['fetched'] = {}): Version['fetched'] {
  const all = { ...Object.fromEntries([...fetched].map(([what, digests]) => [what, [...digests].sort()])), ...earlier };
  return Object.keys(all).length > 0 ? all : undefined;
}

export function shortKeyOf(version: Version): string {
  return shortDigest(versionKey(version), 12);
}

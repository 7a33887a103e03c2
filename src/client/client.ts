import { asJson, remembered } from '../collections.js';
import type { Abilities } from '../engine/contract.js';
import type { Source } from '../engine/decide/goal.js';
import { isStoredInput, parseRequest } from '../engine/request.js';
import type { Fleet } from '../fleet/fleet.js';
import type { FleetImportOptions, ImportedFleet } from '../fleet/import/index.js';
import type { FleetStatus, StatusOptions } from '../fleet/standing.js';
import type { StatusSources } from '../fleet/status.js';
import type { Charts } from '../helm/client.js';
import type { ReleaseDetails } from '../inspect/details.js';
import type { Diff } from '../inspect/diff.js';
import { listReleases, readHistory, readStatus, type ReleaseInfo, type ReleaseStatus } from '../inspect/releases.js';
import type { KubeconfigSource } from '../kube/credentials.js';
import { hasCode } from '../kube/errors.js';
import type { Blueprint } from '../plan/blueprint.js';
import { withOverrides } from '../plan/overrides.js';
import type { Step } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import type { ApprovalReply, ApprovalRequest } from '../protocol/approvals.js';
import type { Freeze, RunRef } from '../protocol/failures.js';
import type { DeployOptions, DestroyOptions, RestartOptions, RollbackOptions } from '../protocol/options.js';
import { asGiven, refuse, type Problem } from '../protocol/problems.js';
import { deployResultOf, destroyResultOf } from '../protocol/results.js';
import {
  releaseLabel,
  type DeployInput,
  type DeployResult,
  type DestroyResult,
  type StoredInput,
  type Verb,
} from '../protocol/workflows.js';
import { liftFreeze, writeFreeze } from '../release/freezes.js';
import { holderOf } from '../release/lock.js';
import type { RevisionInfo } from '../release/summaries.js';
import { Rollouts } from '../rollouts/client/index.js';
import { commitOf } from './authorship.js';
import { ClusterAccess, type ReleaseName } from './cluster.js';
import { NotFound } from './errors.js';
import { freezeOf, type FreezeRequest } from './freezing.js';
import type { RunHandle } from './handle.js';
import { canBeDefaults, Inputs, withDefaults, type DeploySource, type Loaded, type SourceOptions } from './inputs.js';
import { readLogs, type LogOptions } from './logs.js';
import { abilitiesOf, Previews, type Request } from './previews.js';
import type { RunsOptions } from './runs.js';
import { saveDiff, type SavedDiff } from './saved-diff.js';
import { runOptionsOf, Starter, type StartOptions } from './starter.js';

export interface ClientOptions extends KubeconfigSource, RunsOptions {
  /** Every blueprint that the client is to know. */
  blueprints: Blueprint[];
}

export type DeployRequest = DeployOptions & SourceOptions & StartOptions;

/** Connects to the cluster and to Temporal only when a call needs them. */
export class Falsework {
  readonly rollouts: Rollouts;
  private readonly cluster: ClusterAccess;
  private readonly abilities: Abilities;
  private readonly inputs: Inputs;
  private readonly previews: Previews;
  private readonly starter: Starter;
  private readonly others = new Map<string, Falsework>();

  constructor(private readonly options: ClientOptions) {
    this.cluster = new ClusterAccess({ kubeconfig: options.kubeconfig, context: options.context });
    this.abilities = abilitiesOf(options);
    this.inputs = new Inputs(this.cluster, this.abilities);
    this.previews = new Previews(this.cluster, this.abilities);
    this.starter = new Starter(this.cluster, options);
    this.rollouts = new Rollouts(
      options,
      () => this.starter.runs(),
      () => this.cluster.user(),
    );
  }

  /** Deploys, and waits for the end. Throws `InvalidInput`, `Busy`, `StepFailed`, `Superseded` or `Stopped`. */
  async deploy(source: DeploySource, request: DeployRequest = {}): Promise<DeployResult> {
    if (!request.dryRun || !this.cluster.optional || isStoredInput(source))
      return (await this.startDeploy(source, request)).result();
    const loaded = await this.inputs.load(source, request);
    const preview = await this.previews.dryRun(deployRequestOf(loaded, request));
    return deployResultOf({ ...preview, warnings: [...loaded.warnings, ...preview.warnings] });
  }

  async startDeploy(source: DeploySource | Loaded, request: DeployRequest = {}): Promise<RunHandle<DeployResult>> {
    if (isStoredInput(source)) {
      const { params, ...options } = runOptionsOf(request);
      if (!params) return this.starter.start('deploy', source, options, request);
      // A parameter may be secret, and options are in the history.
      const stored = await this.cluster
        .access(source.metadata, options.serviceAccount)
        .store.get<Source>(source.digest);
      return this.startDeploy(stored.resource as DeploySource, {
        ...request,
        params: withOverrides(stored.params, params),
      });
    }
    // Side by side, but what is wrong with the input is said first.
    const files = typeof source === 'object' && 'files' in source ? source.files : undefined;
    const asking = Promise.all([request.commit ?? (files && commitOf(files)), this.starter.prepare(request)]);
    asking.catch(() => undefined);
    const loaded = typeof source === 'object' && 'reading' in source ? source : await this.load(source, request);
    const [commit] = await asking;
    const { params, ...given } = deployOptionsOf(loaded, request);
    const options = { ...given, commit: given.commit ?? (loaded.files && commit) };
    // Telling whether a chart's values are secret takes a rendering, so they are stored wherever they can be.
    if (!(loaded.reading.hasCharts && this.cluster.optional) && (await this.inputs.fitsHistory(loaded)))
      return this.starter.start(
        'deploy',
        loaded.resource,
        { ...options, params },
        { ...request, skipWorkerCheck: true },
        loaded,
      );
    parseRequest('deploy', loaded.resource, options);
    // Storing is a write, and a first deploy that is refused is to leave nothing behind.
    const access = this.cluster.optional && this.cluster.access(loaded.reading.release, options.serviceAccount);
    const isFirst = access && !(await access.records.read()).version;
    if (isFirst && (loaded.reading.secrets.length > 0 || loaded.reading.hasCharts))
      await this.previews.dryRun(deployRequestOf(loaded, request));
    return this.starter.start(
      'deploy',
      await this.inputs.store(loaded, { serviceAccount: options.serviceAccount, isSingleUse: true }),
      options,
      { ...request, skipWorkerCheck: true },
      loaded,
    );
  }

  async rollback(release: ReleaseName, request: RollbackOptions & StartOptions = {}): Promise<DeployResult> {
    if (request.dryRun && this.cluster.optional) return deployResultOf(await this.dryRun('rollback', release, request));
    return (await this.startRollback(release, request)).result();
  }

  startRollback(release: ReleaseName, request: RollbackOptions & StartOptions = {}): Promise<RunHandle<DeployResult>> {
    return this.starter.start('rollback', this.cluster.refer(release), runOptionsOf(request), request);
  }

  /** Replaces the pods of the `steps`, member by member where they have `members`. */
  async restart(release: ReleaseName, request: RestartOptions & StartOptions): Promise<DeployResult> {
    if (request.dryRun && this.cluster.optional) return deployResultOf(await this.dryRun('restart', release, request));
    return (await this.startRestart(release, request)).result();
  }

  startRestart(release: ReleaseName, request: RestartOptions & StartOptions): Promise<RunHandle<DeployResult>> {
    return this.starter.start('restart', this.cluster.refer(release), runOptionsOf(request), request);
  }

  async destroy(release: ReleaseName, request: DestroyOptions & StartOptions = {}): Promise<DestroyResult> {
    if (request.dryRun && this.cluster.optional) return destroyResultOf(await this.dryRun('destroy', release, request));
    return (await this.startDestroy(release, request)).result();
  }

  startDestroy(release: ReleaseName, request: DestroyOptions & StartOptions = {}): Promise<RunHandle<DestroyResult>> {
    return this.starter.start('destroy', this.cluster.refer(release), runOptionsOf(request), request);
  }

  /** Renders, validates and stores an input. The reference that it returns is safe to put in a workflow's history. */
  async prepare(source: DeploySource, options: SourceOptions = {}): Promise<StoredInput> {
    return this.inputs.store(await this.load(source, options));
  }

  /** Reads and validates an input, for `startDeploy`. It needs no Temporal. */
  async load(source: DeploySource, options: SourceOptions = {}): Promise<Loaded> {
    const loaded = await this.inputs.load(source, options);
    await this.inputs.check(loaded);
    return loaded;
  }

  /** The first argument of a `deploy` workflow: the resource itself if it is small and holds no secret, else a reference. */
  async input(source: DeploySource, options: SourceOptions = {}): Promise<{ input: DeployInput; warnings: Problem[] }> {
    const loaded = await this.inputs.load(source, options);
    const { resource, params = {}, reading, warnings } = loaded;
    const isInline = canBeDefaults(resource, params) && (await this.inputs.fitsHistory(loaded));
    if (!isInline || reading.problems.length > 0 || Object.keys(reading.queries).length === 0)
      await this.inputs.check(loaded);
    return { input: isInline ? withDefaults(resource, params) : await this.inputs.store(loaded), warnings };
  }

  /** The steps and their objects. Charts are rendered without the cluster. */
  async render(source: DeploySource, options: SourceOptions = {}): Promise<{ steps: Step[]; warnings: Problem[] }> {
    return this.inputs.show(await this.inputs.load(source, options, { isOffline: true }));
  }

  /** What a deploy would change, with secrets masked. It writes nothing. */
  async diff(source: DeploySource, request: DeployRequest = {}): Promise<Diff> {
    const loaded = await this.inputs.load(source, request);
    const { diff } = await this.previews.diff(deployRequestOf(loaded, request));
    return { ...diff, warnings: [...loaded.warnings, ...diff.warnings] };
  }

  /** A diff that `deploy` takes as its source, and then makes exactly or refuses. It holds no secret, and is JSON. */
  async saveDiff(source: DeploySource, request: DeployRequest = {}): Promise<SavedDiff> {
    const loaded = await this.inputs.load(source, request);
    const commit = request.commit ?? loaded.settled?.commit ?? (loaded.files && (await commitOf(loaded.files)));
    return saveDiff(
      { cluster: this.cluster, previews: this.previews },
      loaded,
      deployRequestOf(loaded, request),
      commit,
    );
  }

  /** Reads a Fleet file. Throws `InvalidInput`. */
  async fleet(file: string): Promise<Fleet> {
    const [{ Fleet }, { loadFleet }] = await Promise.all([import('../fleet/fleet.js'), import('../fleet/load.js')]);
    return new Fleet(await loadFleet(file), this.options, this);
  }

  /** Writes a Fleet for every Helm release in some contexts and namespaces. */
  async importFleet(options: FleetImportOptions = {}): Promise<ImportedFleet> {
    return (await import('../fleet/import/index.js')).importFleet((context) => this.at({ context }).cluster, options);
  }

  /** A client for another cluster. It is closed with this one. */
  at({
    context = this.options.context,
    taskQueue = this.options.taskQueue,
  }: Pick<ClientOptions, 'context' | 'taskQueue'>): Falsework {
    if (context === this.options.context && taskQueue === this.options.taskQueue) return this;
    return remembered(
      this.others,
      JSON.stringify([context, taskQueue]),
      () => new Falsework({ ...this.options, context, taskQueue }),
    );
  }

  /** Every release of the cluster, in the form of a Fleet's status. Its namespaces stand for environments. */
  async overview(options: StatusOptions & { namespace?: string } = {}): Promise<FleetStatus> {
    return (await import('../fleet/status.js')).statusOfCluster(this.sources, this.options, options);
  }

  /** What a status is read from. */
  get sources(): StatusSources {
    return {
      clusterAt: (context) => this.at({ context }).cluster,
      runs: () => this.starter.runs(),
      rollouts: this.rollouts,
    };
  }

  /** Stops deploys and destroys in a namespace, whoever starts them. Rollbacks go through. */
  async freeze({
    namespace,
    environment,
    ...request
  }: FreezeRequest & Partial<Pick<Freeze, 'namespace' | 'environment'>>): Promise<Freeze> {
    const fields = freezeOf({ ...request, by: request.by ?? (await this.cluster.user()) });
    const freeze = asJson({ ...fields, namespace: this.cluster.refer({ name: '', namespace }).namespace, environment });
    await writeFreeze(this.cluster.kube, freeze).catch((error: unknown) => {
      throw hasCode(error, 404)
        ? new NotFound(`There is no namespace ${freeze.namespace}, so nothing was frozen.`)
        : error;
    });
    return freeze;
  }

  /** Returns the freeze that was in force, if one was. */
  async unfreeze({ namespace }: { namespace?: string } = {}): Promise<Freeze | undefined> {
    return liftFreeze(this.cluster.kube, this.cluster.refer({ name: '', namespace }).namespace, await this.user());
  }

  /** Notes, tests, and moving in from Helm. */
  async charts(): Promise<Charts> {
    return new (await import('../helm/client.js')).Charts(this.cluster, this.abilities);
  }

  async status(release: ReleaseName): Promise<ReleaseStatus> {
    return readStatus(this.cluster.access(release));
  }

  /** The steps of a release's present revision, and all about one of them. */
  async details(release: ReleaseName, { step }: { step?: string } = {}): Promise<ReleaseDetails> {
    return (await import('../inspect/details.js')).readDetails(this.cluster.access(release), step);
  }

  /** The name that histories record for what this client does. */
  user(): Promise<string | undefined> {
    return this.cluster.user();
  }

  /** After a destroy, or with `all`, it has the revisions from before that. */
  async history(release: ReleaseName, { all }: { all?: boolean } = {}): Promise<RevisionInfo[]> {
    return readHistory(this.cluster.access(release), all);
  }

  /** How the Plans of two revisions differ. `from` is by default the one before `to`. */
  async compare(release: ReleaseName, revisions: { from?: number; to: number }): Promise<Diff> {
    return (await import('../inspect/history.js')).compareRevisions(this.cluster.access(release), revisions);
  }

  /** Gives the log lines of a revision's pods, with secrets masked, until its run has ended. */
  logs(release: ReleaseName, options: LogOptions): Promise<void> {
    return readLogs(this.cluster.access(release), options);
  }

  /** The releases of a namespace, by default the context's. */
  async list({ namespace, allNamespaces }: { namespace?: string; allNamespaces?: boolean } = {}): Promise<
    ReleaseInfo[]
  > {
    return listReleases(
      this.cluster.kube,
      allNamespaces ? undefined : this.cluster.refer({ name: '', namespace }).namespace,
    );
  }

  /** The release's open runs. The one that holds it comes first. */
  async running(release: ReleaseName): Promise<RunHandle<unknown>[]> {
    const [runs, id] = await Promise.all([this.starter.runs(), this.cluster.identity()]);
    const readHolder = async (): Promise<RunRef | undefined> => {
      const lease = await this.cluster.access(release).lock.read();
      return lease && holderOf(lease);
    };
    return runs.open(this.cluster.refer(release), this.cluster.optional && { id, readHolder });
  }

  /** A run of the release, open or ended, if Temporal knows one of this ID. */
  async find<Result>(release: ReleaseName, workflowId: string): Promise<RunHandle<Result> | undefined> {
    return (await this.starter.runs()).find(this.cluster.refer(release), workflowId);
  }

  /** Asks every open run of the release to stop, and returns them. */
  async cancel(release: ReleaseName): Promise<RunHandle<unknown>[]> {
    const open = await this.requireRunning(release);
    const by = await this.user();
    for (const run of open.toReversed()) await run.cancel({ by });
    return open;
  }

  /** A step may be approved before it asks. With a `revision`, a run of any other refuses it. */
  async approve(
    release: ReleaseName,
    step: string,
    { revision, by, comment }: Omit<ApprovalRequest, 'step'> = {},
  ): Promise<ApprovalReply> {
    const [run] = await this.requireRunning(release);
    const names = (await run.progress().catch(() => undefined))?.steps.map(({ name }) => name);
    if (names?.length && !names.some((name) => [name, `${name}.gate`].includes(step)))
      refuse(`the run has no step named "${step}"${suggestion(step, names)}`);
    return run.approve({ step, revision, comment, by: by ?? (await this.cluster.user()) });
  }

  async close(): Promise<void> {
    this.cluster.close();
    await Promise.all([this.starter, ...this.others.values()].map((each) => each.close()));
  }

  private async requireRunning(release: ReleaseName): Promise<[RunHandle<unknown>, ...RunHandle<unknown>[]]> {
    const [first, ...others] = await this.running(release);
    if (!first) throw new NotFound(`Nothing is running for ${releaseLabel(this.cluster.refer(release))}.`);
    return [first, ...others];
  }

  private dryRun(verb: Verb, release: ReleaseName, request: StartOptions): ReturnType<Previews['dryRun']> {
    return this.previews.dryRun({
      verb,
      target: this.cluster.refer(release),
      options: runOptionsOf(request),
      locate: asGiven,
    });
  }
}

function deployOptionsOf({ settled, params }: Loaded, request: DeployRequest): DeployOptions {
  const options = runOptionsOf(request);
  if (!settled) return options;
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return { ...settled, ...Object.fromEntries(given), params };
}

function deployRequestOf(loaded: Loaded, request: DeployRequest): Request & { options: DeployOptions } {
  return { verb: 'deploy', target: loaded.resource, options: deployOptionsOf(loaded, request), locate: loaded.locate };
}

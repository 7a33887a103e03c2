import { expressionProblems } from '../engine/decide/expressions.js';
import type { Source } from '../engine/decide/goal.js';
import { readFacts } from '../engine/observe/cluster.js';
import { readPast } from '../engine/observe/plans.js';
import { whileServerAnswers } from '../engine/outages.js';
import { isStoredInput, located, type Locate } from '../engine/request.js';
import { loadInput, type Input, type InputSource, type StepSettings } from '../input/load.js';
import { concealed } from '../inspect/render.js';
import type { Blueprint } from '../plan/blueprint.js';
import { blueprintFor, isPlan, readResource, type Compiled, type Reading } from '../plan/compile.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT, releaseLabel, type DeployOptions, type StoredInput } from '../protocol/workflows.js';
import { digestOf } from '../release/record.js';
import type { Versioned } from '../release/records.js';
import type { ClusterAccess } from './cluster.js';
import { hasCharts, withoutRenderings } from './renderings.js';
import { isSavedDiff, readSavedDiff, withSecrets } from './saved-diff.js';

/** Files and folders, or a resource: an object or a string of YAML. */
export type DeploySource = { files: string[] } | { apiVersion: string; kind: string } | string;

export interface SourceOptions {
  /** These override the resource's `metadata`. */
  name?: string;
  namespace?: string;
  params?: Record<string, unknown>;
  /** For plain manifests, which become one step. */
  step?: StepSettings;
  /** Where the `files`, `kustomize` and `chart` of a Plan that was given as a value are. */
  baseDir?: string;
}

export interface Loaded extends Source {
  resource: KubeObject;
  reading: Reading;
  warnings: Problem[];
  locate: Locate;
  /** Values that `compile` hides, because the Plan is only to be shown. */
  hidden?: string[];
  /** The files that the user named, if the input was read from them. */
  files?: string[];
  /** Set for a stored input or a saved diff, whose parameters are settled and which may bring options. */
  settled?: DeployOptions;
}

const HIDDEN = 'values from SOPS files, and those of all Secrets, are shown as ***, so this cannot be applied';

/** An input is in the history twice, and the UI shows it whole. */
const LARGEST_INLINE = 128 * 1024;

/** Reads what users give, and turns it into what a workflow takes. */
export class Inputs {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly blueprints: Blueprint[],
  ) {}

  async load(source: DeploySource, options: SourceOptions, { isOffline = false } = {}): Promise<Loaded> {
    const files = isMapping(source) && !('kind' in source) && 'files' in source ? source.files : undefined;
    const input = await this.read(
      files ? { files } : { resource: source, baseDir: options.baseDir },
      options,
      isOffline,
    );
    const { decrypted, warnings, locate } = input;
    try {
      const prepared = await this.prepared(input.resource, options.params);
      if (prepared) return { ...prepared, warnings, hidden: isOffline ? prepared.reading.secrets : undefined };
      const [{ resource }, { params }] = [input, options];
      const reading = readResource(resource, this.blueprints, params);
      return { resource, params, warnings, locate, reading, files, hidden: isOffline ? decrypted : undefined };
    } catch (error) {
      throw located(error, locate);
    }
  }

  /** Needs a cluster only if the resource asks for facts. */
  async compile({ reading, locate, hidden = [] }: Loaded): Promise<Compiled> {
    try {
      const asks = Object.keys(reading.queries).length > 0;
      if (asks && !this.cluster.optional && reading.problems.length > 0) throw new InvalidInput(reading.problems);
      const compiled = reading.compile(
        asks ? await readFacts(this.cluster.access(reading.release), reading.queries) : {},
      );
      const problems = expressionProblems(compiled.plan);
      if (problems.length > 0) throw new InvalidInput(problems);
      if (hidden.length === 0) return compiled;
      return {
        ...compiled,
        plan: concealed(compiled.plan, hidden),
        warnings: [...compiled.warnings, { message: HIDDEN }],
      };
    } catch (error) {
      throw located(error, locate);
    }
  }

  /** Finds what can be found without a worker. With no kubeconfig, what depends on facts is left to the worker. */
  async check(loaded: Loaded): Promise<void> {
    const { queries, problems } = loaded.reading;
    if (this.cluster.optional || Object.keys(queries).length === 0 || problems.length > 0) await this.compile(loaded);
  }

  fitsHistory({ resource, params, reading }: Loaded): boolean {
    // A chart's values and notes may hold passwords that no Secret spells out.
    return (
      reading.secrets.length === 0 &&
      !hasCharts(resource) &&
      JSON.stringify([resource, params]).length <= LARGEST_INLINE
    );
  }

  async store(
    { resource, params = {}, reading: { release } }: Loaded,
    { serviceAccount, isSingleUse }: { serviceAccount?: string; isSingleUse?: boolean } = {},
  ): Promise<StoredInput> {
    if (!this.cluster.optional) {
      const message =
        'this input is large or holds secrets, so it must be stored in the cluster, and that needs a kubeconfig';
      throw new InvalidInput([{ message }]);
    }
    const access = this.cluster.access(release, serviceAccount);
    const ensure = (): Promise<Versioned> => access.inNamespace(release.namespace, () => access.records.ensure());
    const { record } = await whileServerAnswers(access, ensure, toMilliseconds(DEFAULT_TIMEOUT));
    const source: Source = { resource, params };
    const digest = digestOf(record.salt, source);
    // The present revision's data is in no danger of being collected, and a repeat is to write nothing.
    if (record.revisions.at(-1)?.source !== digest) await access.store.upload(record.salt, source, { isSingleUse });
    return {
      apiVersion: PLAN_API_VERSION,
      kind: 'StoredInput',
      metadata: release,
      digest,
      bytes: JSON.stringify(source).length,
    };
  }

  /** Stays the same when a chart is rendered again. It is salted like a stored input's, so call it after `store`. */
  async digestOfRequest({ resource, params, reading }: Loaded, serviceAccount?: string): Promise<string> {
    const { record } = await this.cluster.access(reading.release, serviceAccount).records.read();
    return digestOf(record.salt, [withoutRenderings(resource), params]);
  }

  private read(
    source: InputSource,
    { name, namespace, params, step }: SourceOptions,
    isOffline = false,
  ): Promise<Input> {
    const kube = isOffline ? this.cluster.ifUsable : this.cluster.optional;
    return loadInput(source, {
      name,
      namespace,
      params,
      step,
      defaultNamespace: kube?.defaultNamespace,
      isResource: (type) => isPlan(type) || blueprintFor(type, this.blueprints) !== undefined,
      cluster: kube && !isOffline ? { kube, pastOf: (release) => readPast(this.cluster.access(release)) } : undefined,
    });
  }

  /** The input that a reference or a saved diff stands for. */
  private async prepared(
    given: KubeObject,
    params: Record<string, unknown> = {},
  ): Promise<Omit<Loaded, 'warnings'> | undefined> {
    const loaded = ({ resource, params }: Source, settled: DeployOptions): Omit<Loaded, 'warnings'> => {
      const reading = readResource(resource, this.blueprints, params);
      const [made, asked] = [releaseLabel(reading.release), releaseLabel(this.cluster.refer(given.metadata))];
      if (made !== asked)
        throw new InvalidInput([{ message: `this ${given.kind} was made for ${made}, not for ${asked}` }]);
      return { resource: resource as KubeObject, params, reading, settled, locate: (problem) => problem };
    };
    if (isSavedDiff(given)) {
      const saved = readSavedDiff(given);
      const reread = async (all: Record<string, unknown>): Promise<unknown> =>
        (await this.read({ files: saved.files }, { ...saved.metadata, params: all })).resource;
      return loaded(await withSecrets(saved, params, reread), { ...saved.options, commit: saved.commit });
    }
    if (!isStoredInput(given)) return undefined;
    const stored = await this.cluster.access(given.metadata).store.get<Source>(given.digest);
    return loaded({ ...stored, params: { ...stored.params, ...params } }, {});
  }
}

/** A list or a map merges with its default, so only a plain value can take a default's place. */
export function canBeDefaults(resource: KubeObject, params: Record<string, unknown>): boolean {
  const { spec } = resource as KubeObject<{ parameters?: Record<string, { type?: string } | undefined> }>;
  return Object.entries(params).every(([name, value]) => {
    const declared = spec?.parameters?.[name];
    return typeof value !== 'object' && declared && declared.type !== 'array' && declared.type !== 'object';
  });
}

/** A Plan whose parameters have these values as their defaults, for where there is no second argument to pass them in. */
export function withDefaults(resource: KubeObject, params: Record<string, unknown> = {}): KubeObject {
  const { spec } = resource as KubeObject<{ parameters?: Record<string, object> }>;
  const set = Object.entries(params).map(([name, value]): [string, object] => [
    name,
    { ...spec?.parameters?.[name], default: value },
  ]);
  return set.length > 0
    ? { ...resource, spec: { ...spec, parameters: { ...spec?.parameters, ...Object.fromEntries(set) } } }
    : resource;
}

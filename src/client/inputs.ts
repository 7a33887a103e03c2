import type { Abilities } from '../engine/contract.js';
import { expressionProblems } from '../engine/decide/expressions.js';
import type { Source } from '../engine/decide/goal.js';
import { masksOf } from '../engine/model/mask.js';
import { readFacts } from '../engine/observe/cluster.js';
import { PlanRenderer } from '../engine/observe/render.js';
import { whileServerAnswers } from '../engine/outages.js';
import { safeProblems } from '../engine/redaction.js';
import { isStoredInput } from '../engine/request.js';
import { credentialsOf } from '../helm/secrets.js';
import { loadInput, type Input, type InputSource, type StepSettings } from '../input/load.js';
import type { Witness } from '../input/reader.js';
import { renderSteps } from '../inspect/render.js';
import { blueprintFor, isPlan, readResource, type Compiled, type Reading } from '../plan/compile.js';
import { isSecret } from '../plan/late-values.js';
import { bytesOf } from '../plan/limits.js';
import { withOverrides } from '../plan/overrides.js';
import { objectsOf } from '../plan/phases.js';
import { PLAN_API_VERSION, type Plan, type Step } from '../plan/schema.js';
import { duplicatesIn, idleRulesIn } from '../plan/validate.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import type { DeployOptions } from '../protocol/options.js';
import {
  asGiven,
  InvalidInput,
  located,
  refuse,
  refuseAny,
  unlessRefused,
  type Locate,
  type Problem,
} from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT, releaseLabel, type StoredInput } from '../protocol/workflows.js';
import { digestOf } from '../release/record.js';
import type { Versioned } from '../release/records.js';
import type { ClusterAccess } from './cluster.js';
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
  /** Values that `render` hides. */
  hidden?: string[];
  /** The files that the user named, if the input was read from them. */
  files?: string[];
  /** Set for a stored input or a saved diff, whose parameters are settled and which may bring options. */
  settled?: DeployOptions;
}

interface HowToRead {
  isOffline?: boolean;
  witness?: Witness;
}

/** An input is in the history twice, and the UI shows it whole. */
const LARGEST_INLINE = 128 * 1024;

/** Reads what users give, and turns it into what a workflow takes. */
export class Inputs {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly abilities: Abilities,
  ) {}

  async load(source: DeploySource, options: SourceOptions, how: HowToRead = {}): Promise<Loaded> {
    const files = isMapping(source) && !('kind' in source) && 'files' in source ? source.files : undefined;
    const input = await this.read(files ? { files } : { resource: source, baseDir: options.baseDir }, options, how);
    const { decrypted, warnings, locate } = input;
    try {
      const prepared = await this.prepared(input.resource, options.params);
      if (prepared) return { ...prepared, warnings, hidden: prepared.reading.secrets };
      const [{ resource }, { params }] = [input, options];
      const reading = readResource(resource, this.abilities.blueprints, params);
      return { resource, params, warnings, locate, reading, files, hidden: decrypted };
    } catch (error) {
      throw located(error, locate);
    }
  }

  /** Needs a cluster only if the resource asks for facts. */
  async compile({ reading, locate }: Loaded): Promise<Compiled> {
    try {
      const asks = Object.keys(reading.queries).length > 0;
      if (asks && !this.cluster.optional && reading.problems.length > 0) throw new InvalidInput(reading.problems);
      const compiled = reading.compile(
        asks ? await readFacts(this.cluster.access(reading.release), reading.queries) : {},
      );
      refuseAny(expressionProblems(compiled.plan));
      return compiled;
    } catch (error) {
      throw located(error, locate);
    }
  }

  /** Finds what can be found without a worker. With no kubeconfig, what depends on facts is left to the worker. */
  async check(loaded: Loaded): Promise<void> {
    const { queries, problems } = loaded.reading;
    if (this.cluster.optional || Object.keys(queries).length === 0 || problems.length > 0) await this.compile(loaded);
  }

  /** The Plan with its charts rendered as installs, without the cluster. */
  async render(loaded: Loaded): Promise<{ plan: Plan; warnings: Problem[] }> {
    const compiled = await this.compile(loaded);
    try {
      const renderer = new PlanRenderer(this.abilities.renderer, compiled.handwritten ? compiled.plan : undefined);
      const { plan, warnings, failures } = await renderer.render(compiled.plan, { outputs: {}, isWanted: () => true });
      const masks = masksOf({ secrets: compiled.secrets, secretParameters: [] }, []);
      refuseAny(
        safeProblems(
          [...failures.values()].flatMap(({ problems }) => problems),
          masks,
        ),
      );
      refuseAny(duplicatesIn(plan, renderer.placeOf));
      const unrendered = plan.spec.steps
        .filter(({ isPostponed }) => isPostponed)
        .map((step) => ({
          path: renderer.placeOf(step),
          message: "its chart uses another step's output, so it is rendered only in a deploy, and left out here",
        }));
      const idle = unrendered.length > 0 ? unrendered : idleRulesIn(plan, renderer.placeOf);
      return { plan, warnings: [...compiled.warnings, ...warnings, ...idle].map(loaded.locate) };
    } catch (error) {
      throw located(error, loaded.locate);
    }
  }

  /** The steps as `render` prints them, with secrets hidden. */
  async show(loaded: Loaded): Promise<{ steps: Step[]; warnings: Problem[] }> {
    const { plan, warnings } = await this.render(loaded);
    const shown = await renderSteps(plan, this.cluster, loaded.hidden);
    return { steps: shown.steps, warnings: [...loaded.warnings, ...warnings, ...shown.warnings] };
  }

  /** Whether an input is small, and spells out no secret. A chart's values may be secret if it makes a Secret. */
  async fitsHistory(loaded: Loaded): Promise<boolean> {
    const { resource, params, reading } = loaded;
    if (reading.secrets.length > 0 || bytesOf([resource, params]) > LARGEST_INLINE) return false;
    if (!reading.hasCharts) return true;
    const rendered = await this.render(loaded).catch(unlessRefused);
    const isPublic = (step: Step): boolean =>
      !step.chart || (!step.isPostponed && !objectsOf(step).some(isSecret) && credentialsOf(step.chart).length === 0);
    return rendered?.plan.spec.steps.every(isPublic) ?? false;
  }

  async store(
    { resource, params = {}, reading: { release } }: Loaded,
    { serviceAccount, isSingleUse }: { serviceAccount?: string; isSingleUse?: boolean } = {},
  ): Promise<StoredInput> {
    if (!this.cluster.optional)
      refuse('this input is large or holds secrets, so it must be stored in the cluster, and that needs a kubeconfig');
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

  private read(
    source: InputSource,
    { name, namespace, params, step }: SourceOptions,
    { isOffline, witness }: HowToRead = {},
  ): Promise<Input> {
    const kube = isOffline ? this.cluster.ifUsable : this.cluster.optional;
    return loadInput(source, {
      name,
      namespace,
      params,
      step,
      witness,
      defaultNamespace: kube?.defaultNamespace,
      isResource: (type) => isPlan(type) || blueprintFor(type, this.abilities.blueprints) !== undefined,
    });
  }

  /** The input that a reference or a saved diff stands for. */
  private async prepared(
    given: KubeObject,
    params: Record<string, unknown> = {},
  ): Promise<Omit<Loaded, 'warnings' | 'hidden'> | undefined> {
    const loaded = ({ resource, params }: Source, settled: DeployOptions): Omit<Loaded, 'warnings' | 'hidden'> => {
      const reading = readResource(resource, this.abilities.blueprints, params);
      const [made, asked] = [releaseLabel(reading.release), releaseLabel(this.cluster.refer(given.metadata))];
      if (made !== asked) refuse(`this ${given.kind} was made for ${made}, not for ${asked}`);
      return { resource: resource as KubeObject, params, reading, settled, locate: asGiven };
    };
    if (isSavedDiff(given)) {
      const saved = readSavedDiff(given);
      const reread = async (all: Record<string, unknown>): Promise<unknown> =>
        (await this.read({ files: saved.files }, { ...saved.metadata, params: all })).resource;
      return loaded(await withSecrets(saved, params, reread), { ...saved.options, commit: saved.commit });
    }
    if (!isStoredInput(given)) return undefined;
    const stored = await this.cluster.access(given.metadata).store.get<Source>(given.digest);
    return loaded({ ...stored, params: withOverrides(stored.params, params) }, {});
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

/** A Plan whose parameters have these values as their defaults, so that it needs no options. */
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

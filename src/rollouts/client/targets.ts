import { ClusterAccess } from '../../client/cluster.js';
import { Inputs, type DeploySource, type Loaded, type SourceOptions } from '../../client/inputs.js';
import { abilitiesOf, Previews, type Request } from '../../client/previews.js';
import { remembered } from '../../collections.js';
import { probe } from '../../engine/observe/cluster.js';
import type { KubeconfigSource } from '../../kube/credentials.js';
import { KubeconfigError } from '../../kube/errors.js';
import type { Blueprint } from '../../plan/blueprint.js';
import { givenKeyIn } from '../../plan/parameters.js';
import type { DeployOptions } from '../../protocol/options.js';
import { located, refuse, type Path, type Problem } from '../../protocol/problems.js';
import { ownPathsOf, paramsFor, targetOptionsOf } from '../request.js';
import { releaseNameOf, type Target } from '../schema.js';
import type { LoadedRollout } from './load.js';

/** What the command says for every target. */
export type SharedOptions = DeployOptions & Pick<SourceOptions, 'namespace' | 'step'>;

export interface Context {
  cluster: ClusterAccess;
  inputs: Inputs;
  previews: Previews;
  /** Why the client cannot reach it, if it cannot. */
  outage?: string;
}

/** A target, with the Rollout's source as it is read for that target. */
export interface LoadedTarget {
  target: Target;
  /** What the target sets itself, if that is known. */
  ownParams?: Path[];
  context: Context;
  loaded: Loaded;
  /** Its deploy, for a preview. */
  request: Request & { options: DeployOptions };
}

/** The clusters of a Rollout's targets, by the names of their contexts. */
export class Contexts {
  private readonly opened = new Map<string | undefined, Promise<Context>>();
  private readonly clusters: ClusterAccess[] = [];

  constructor(private readonly options: KubeconfigSource & { blueprints: Blueprint[] }) {}

  /** Reads the source with a target's namespace and parameters. */
  async load(
    { rollout, sourceFile, baseDir, locate, witness }: LoadedRollout,
    index: number,
    { namespace: given, step, ...shared }: SharedOptions,
  ): Promise<LoadedTarget> {
    const { metadata, spec } = rollout;
    const target = spec.targets[index] as Target;
    const isInline = !target.input && !sourceFile;
    const inRollout = (problem: Problem): Problem => {
      const key = givenKeyIn(problem, target.params);
      if (key) return locate({ path: ['spec', 'targets', index, 'params', key], message: problem.message });
      if (!isInline || problem.file) return problem;
      return locate({ ...problem, path: ['spec', 'source', ...(problem.path ?? [])] });
    };
    const { context, own } = await this.settingsOf(target, index).catch((error: unknown) => {
      throw located(error, locate);
    });
    const options = { ...shared, ...own, params: paramsFor(target, own.params, shared.params) };
    const source = (target.input ?? (sourceFile ? { files: [sourceFile] } : spec.source)) as DeploySource;
    const namespace = target.namespace ?? given ?? metadata.namespace;
    try {
      const reading = { name: releaseNameOf(rollout), namespace, params: options.params, baseDir, step };
      const read = await context.inputs.load(source, reading, { isOffline: context.outage !== undefined, witness });
      const loaded: Loaded = {
        ...read,
        locate: (problem) => (problem.path ? inRollout(read.locate(problem)) : problem),
      };
      if (!context.outage || Object.keys(read.reading.queries).length === 0) await context.inputs.check(read);
      const deploy = { target: loaded.resource, options: { ...loaded.settled, ...options, params: loaded.params } };
      return {
        target,
        ownParams: ownPathsOf(target, index),
        context,
        loaded,
        request: { verb: 'deploy', ...deploy, locate: loaded.locate },
      };
    } catch (error) {
      throw located(error, inRollout);
    }
  }

  of({ context = this.options.context }: Pick<Target, 'context'>): Promise<Context> {
    return remembered(this.opened, context, () => this.open(context));
  }

  close(): void {
    for (const cluster of this.clusters) cluster.close();
  }

  private async settingsOf(target: Target, index: number): Promise<{ context: Context; own: DeployOptions }> {
    try {
      return { context: await this.of(target), own: targetOptionsOf(target, index) };
    } catch (error) {
      if (!(error instanceof KubeconfigError) || !target.context) throw error;
      refuse(error.message, ['spec', 'targets', index, 'context']);
    }
  }

  private async open(context: string | undefined): Promise<Context> {
    const { kubeconfig } = this.options;
    const abilities = abilitiesOf(this.options);
    const cluster = new ClusterAccess({ kubeconfig, context });
    this.clusters.push(cluster);
    const { outage } = cluster.optional ? await probe(cluster.optional) : { outage: 'there is no kubeconfig' };
    return { cluster, inputs: new Inputs(cluster, abilities), previews: new Previews(cluster, abilities), outage };
  }
}

export function placeOf({ target: { name }, loaded }: LoadedTarget): { name: string; namespace: string } {
  return { name, namespace: loaded.reading.release.namespace };
}

import { asJson, groupBy } from '../collections.js';
import { pathFrom } from '../input/files.js';
import { withOverrides } from '../plan/overrides.js';
import { decryptedAmong, leavesOf } from '../plan/parameters.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { within } from '../plan/sourced.js';
import type { DeployOptions } from '../protocol/options.js';
import { located, type Locate } from '../protocol/problems.js';
import type { Version } from '../protocol/version.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/workflows.js';
import type { ReadRollout } from '../rollouts/client/index.js';
import { loadTargets } from '../rollouts/client/prepare.js';
import { Contexts, type LoadedTarget } from '../rollouts/client/targets.js';
import type { Rollout } from '../rollouts/schema.js';
import { chartValuesOf, layered, targetParamsOf, type Params } from './params.js';
import { rolloutNameOf, type Declarations, type Deployment, type Place } from './places.js';
import { SourceTree } from './trees.js';

// A Fleet has no way of its own to deploy: one release in one environment becomes an ordinary Rollout.

export interface Compilation {
  deployment: Deployment;
  places: Place[];
  tree: SourceTree;
  declarations: Declarations;
  /** The version's, and the secret ones that the command gave. */
  params: Params;
  environmentParams: Params;
}

/** Without its source. */
export function rolloutOf(deployment: Deployment, places: Place[]): Rollout {
  const { release, environment } = deployment;
  const waves = [...groupBy(places, ({ wave }) => wave.name).values()].map((own) => ({
    ...own[0].wave,
    selector: undefined,
    targets: own.map(({ name }) => name),
  }));
  const targets = places.map(({ name, context, taskQueue, namespace, options: { params, ...options } = {} }) => ({
    name,
    context,
    taskQueue,
    namespace,
    options,
  }));
  return {
    apiVersion: PLAN_API_VERSION,
    kind: 'Rollout',
    metadata: { name: rolloutNameOf(deployment) },
    spec: { release: release.name, targets, waves, onFailure: environment.onFailure ?? 'rollback' },
  };
}

/** Reads the release's source for each target. Throws `InvalidInput`. */
export async function compile(
  contexts: Contexts,
  compilation: Compilation,
  options: DeployOptions,
): Promise<ReadRollout> {
  const { deployment, places, tree, declarations, params, environmentParams } = compilation;
  const { fleet, release } = deployment;
  const bare = rolloutOf(deployment, places);
  const common = layered(release, params, environmentParams);
  const targets = bare.spec.targets.map((target, index) =>
    release.chart
      ? target
      : {
          ...target,
          ownParams: [],
          params: withOverrides(common, targetParamsOf(deployment, declarations, places[index] as Place)),
        },
  );
  const rollout = {
    ...bare,
    spec: { ...bare.spec, targets, source: release.source ? undefined : planOf(deployment, common) },
  };
  const sourceFile = release.source && pathFrom(tree.baseDir, release.source);
  const given = {
    rollout,
    sourceFile,
    baseDir: tree.baseDir,
    locate: locatorOf(compilation),
    warnings: fleet.warnings,
    witness: tree,
  };
  try {
    const loaded = await loadTargets(contexts, given, options, DEFAULT_TASK_QUEUE);
    return { given, targets: loaded.map((each) => relocated(each, tree.locate)) };
  } catch (error) {
    throw located(error, tree.locate);
  }
}

/** The version goes with each target's input, so that the release's record has it. */
export function withVersion({ given, targets }: ReadRollout, version: Version): ReadRollout {
  const { rollout } = given;
  const stamped = ({ loaded, request, ...target }: LoadedTarget): LoadedTarget => {
    const resource = { ...loaded.resource, metadata: { ...loaded.resource.metadata, version: asJson(version) } };
    return { ...target, loaded: { ...loaded, resource }, request: { ...request, target: resource } };
  };
  return {
    given: { ...given, rollout: { ...rollout, spec: { ...rollout.spec, coalesce: { lineage: version.lineage } } } },
    targets: targets.map(stamped),
  };
}

function planOf({ fleet, release: { name, chart, kustomize } }: Deployment, params: Params): Record<string, unknown> {
  const step = chart
    ? { name, chart: { ...chart, values: chartValuesOf(chart.values ?? {}, params) } }
    : { name, kustomize };
  const decrypted = [...decryptedAmong(params), ...leavesOf(chart?.values).filter((leaf) => fleet.decrypted.has(leaf))];
  return {
    apiVersion: PLAN_API_VERSION,
    kind: 'Plan',
    metadata: { name, ...(decrypted.length > 0 && { decrypted }) },
    spec: { steps: [step] },
  };
}

/** Turns a place in the Rollout into the one in the Fleet file that it came from. */
function locatorOf({ deployment: { fleet, release, environment }, places, environmentParams }: Compilation): Locate {
  const inRelease = within(fleet.locate, 'spec', 'releases', fleet.spec.releases.indexOf(release));
  return ({ path = [], message }) => {
    const [, part, index, field, key = ''] = path;
    if (part === 'source') return inRelease({ path: path[3] === 'steps' ? path.slice(5) : [], message });
    const place = part === 'targets' ? places[Number(index)] : undefined;
    if (!place) return { message };
    const inTarget = within(
      fleet.locate,
      'spec',
      'targets',
      fleet.spec.targets.findIndex(({ name }) => name === place.name),
    );
    if (field !== 'params') return inTarget({ path: path.slice(3), message });
    if (Object.hasOwn(environmentParams, key))
      return inRelease({ path: ['environments', environment.name, 'params', key], message });
    if (Object.hasOwn(place.params ?? {}, key) && !message.startsWith('"'))
      return inTarget({ path: ['params', key], message });
    return { message: `${release.name}: parameter ${message.startsWith('"') ? '' : `"${key}" `}${message}` };
  };
}

function relocated({ loaded, request, ...target }: LoadedTarget, locate: Locate): LoadedTarget {
  const both: Locate = (problem) => locate(loaded.locate(problem));
  return {
    ...target,
    loaded: { ...loaded, locate: both, warnings: loaded.warnings.map(locate) },
    request: { ...request, locate: both },
  };
}

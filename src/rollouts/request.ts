import { isStoredInput, splitPayload, unwrap } from '../engine/request.js';
import { parse } from '../plan/issues.js';
import { shortDigest } from '../plan/names.js';
import { overriddenByAll, pathsSetBy, withoutPaths, withOverrides } from '../plan/overrides.js';
import { isMapping } from '../protocol/objects.js';
import { optionsSchemaOf, type DeployOptions } from '../protocol/options.js';
import { formatPath, located, refuse, refuseAny, type Path, type Problem } from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';
import { versionKey } from '../protocol/version.js';
import type { RevisionInfo } from '../release/summaries.js';
import type { RolloutRequest, TargetRequest } from './contract.js';
import type { UndoRequest } from './protocol.js';
import { readRollout, releaseNameOf, selects, sharedPlaces, type Rollout, type Target } from './schema.js';

/** Checks a `rollout` workflow's arguments, which may have been typed by hand. A run that has begun is held to less. */
export function parseRollout(
  payload: unknown,
  second: unknown,
  taskQueue: string,
  { isNew = false } = {},
): RolloutRequest {
  const { target: input, options: given } = splitPayload('rollout', payload, second);
  const options = deployOptionsIn(given, ['options']);
  const { resource, locate } = unwrap(input);
  try {
    const rollout = readRollout(resource);
    if (isNew) refuseAny(overriddenIn(rollout, options.params));
    return requestOf(rollout, options, taskQueue);
  } catch (error) {
    throw located(error, locate);
  }
}

type Params = DeployOptions['params'];

const DIGEST_LENGTH = 12;

function requestOf(
  rollout: Rollout,
  { dryRun, ifBusy, params, ...options }: DeployOptions,
  defaultQueue: string,
): RolloutRequest {
  const { name, namespace } = rollout.metadata;
  const { source, waves, onFailure, rollBack, coalesce } = rollout.spec;
  if (typeof source === 'string')
    refuse('a worker reads no files; put the Plan here, or start from what "falsework input" prints', [
      'spec',
      'source',
    ]);
  if (isStoredInput(source)) refuse('a stored input is for one release; use "falsework input"', ['spec', 'source']);

  const targets = rollout.spec.targets.map((target, index): TargetRequest => {
    const { params: own, ...others } = targetOptionsOf(target, index);
    const hasOwn = Object.keys(own ?? {}).length > 0 || Boolean(target.ownParams?.length);
    return {
      name: target.name,
      wave: waves.find((wave) => selects(wave, target))?.name ?? '',
      release: { name: releaseNameOf(rollout), namespace: namespaceOf(rollout, target) },
      taskQueue: target.taskQueue ?? defaultQueue,
      options: { ...others, ...(hasOwn && { params: paramsFor(target, own, params) }) },
      input: target.input,
      unavailable: target.unavailable,
    };
  });
  refuseAny([...sharedPlaces(targets.map((target) => ({ ...target, namespace: target.release.namespace })))]);

  const { by, note, ...change } = options;
  return {
    name,
    namespace,
    digest: shortDigest(JSON.stringify([source, targets, params, change]), DIGEST_LENGTH),
    source,
    options: { ...options, params },
    targets,
    waves: waves.map(({ name, approval, maxParallel, maxFailures, bake }) => ({
      name,
      needsApproval: approval,
      maxParallel,
      maxFailures,
      bakeMs: toMilliseconds(bake),
    })),
    onFailure,
    ifBusy,
    rollBack,
    coalesce,
    isDryRun: dryRun ?? false,
  };
}

/** The namespace of a target that the client has not resolved. */
function namespaceOf({ metadata, spec: { source } }: Rollout, target: Target): string {
  const resource = target.input ?? source;
  const own = isMapping(resource) && isMapping(resource.metadata) ? resource.metadata.namespace : undefined;
  return target.namespace ?? metadata.namespace ?? (typeof own === 'string' ? own : 'default');
}

/** A target's own deploy options, with its parameters among them. */
export function targetOptionsOf({ options, params }: Target, index: number): DeployOptions {
  const path = ['spec', 'targets', index, 'options'];
  const own = deployOptionsIn(options, path);
  if (own.dryRun !== undefined) refuse('is for a whole Rollout, and not for one target', [...path, 'dryRun']);
  return { ...own, params: withOverrides(own.params, params) };
}

/** What a target sets itself wins over what is given for all, and that over what was given for all before. */
export function paramsFor({ ownParams }: Target, own: Params, shared: Params): Params {
  return ownParams ? withOverrides(own, withoutPaths(shared, ownParams)) : withOverrides(shared, own);
}

/** A stored input holds all of its parameters as one set, so they are unknown unless the target lists them. */
export function ownPathsOf(target: Target, index: number): Path[] | undefined {
  if (target.ownParams || isStoredInput(target.input)) return target.ownParams;
  return pathsSetBy(targetOptionsOf(target, index).params);
}

/** A target's own parameters win, so a Rollout could succeed without a value that it was given. */
export function overriddenIn({ spec: { targets } }: Rollout, params: Params = {}): Problem[] {
  if (Object.keys(params).length === 0) return [];
  const layers = targets.map(
    (target, index) =>
      ownPathsOf(target, index) ??
      refuse(
        'it does not say which parameters are this target\'s own, and those that were given could replace them; prepare the Rollout again from its file, with "falsework input"',
        ['spec', 'targets', index, 'input'],
      ),
  );
  return Object.entries(params)
    .flatMap(([key, value]) => overriddenByAll(layers, key, value))
    .map((path) => ({
      path: ['spec', 'targets'],
      message: `every target overrides "${formatPath(path)}", so the value that was given reaches none; change it in their params, or remove it there`,
    }));
}

function deployOptionsIn(given: unknown, at: Path): DeployOptions {
  return parse(optionsSchemaOf('deploy'), given ?? {}, at);
}

/** What a Rollout's `rollBack` names the version of a revision by. */
export function rollbackKeyOf({ version, commit }: RevisionInfo): string {
  return shortDigest(versionKey(version ?? { commit, params: {} }), DIGEST_LENGTH);
}

export function optionsOfUndo({ comment, skipGates, adopt, unfix, deleteClaims }: UndoRequest): DeployOptions {
  return { note: comment, skipGates, adopt, unfix, alsoDelete: deleteClaims ? ['claims'] : undefined };
}

import { isStoredInput, splitPayload, unwrap } from '../../engine/request.js';
import { parse } from '../../plan/issues.js';
import { isMapping } from '../../protocol/objects.js';
import { optionsSchemaOf, type DeployOptions } from '../../protocol/options.js';
import { located, refuse, refuseAny, type Path } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import type { RolloutRequest, TargetRequest } from '../protocol.js';
import { readRollout, selects, sharedPlaces, type Rollout, type Target } from '../schema.js';

/** Checks a `rollout` workflow's arguments, which may have been typed by hand. */
export function parseRollout(payload: unknown, second: unknown, taskQueue: string): RolloutRequest {
  const { target: input, options: given } = splitPayload('rollout', payload, second);
  const options = deployOptionsIn(given, ['options']);
  const { resource, locate } = unwrap(input);
  try {
    return requestOf(readRollout(resource), options, taskQueue);
  } catch (error) {
    throw located(error, locate);
  }
}

/** The namespace of a target that the client has not resolved. */
function namespaceOf({ metadata, spec: { source } }: Rollout, target: Target): string {
  const resource = target.input ?? source;
  const own = isMapping(resource) && isMapping(resource.metadata) ? resource.metadata.namespace : undefined;
  return target.namespace ?? metadata.namespace ?? (typeof own === 'string' ? own : 'default');
}

function requestOf(rollout: Rollout, { dryRun, ...shared }: DeployOptions, defaultQueue: string): RolloutRequest {
  const { name } = rollout.metadata;
  const { source, waves, onFailure } = rollout.spec;
  if (typeof source === 'string')
    refuse('a worker reads no files; put the Plan here, or start from what "falsework input" prints', [
      'spec',
      'source',
    ]);
  if (isStoredInput(source)) refuse('a stored input is for one release; use "falsework input"', ['spec', 'source']);

  const targets = rollout.spec.targets.map((target, index): TargetRequest => {
    const own = targetOptionsOf(target, index);
    const params = { ...shared.params, ...own.params };
    return {
      name: target.name,
      wave: waves.find((wave) => selects(wave, target))?.name ?? '',
      release: { name, namespace: namespaceOf(rollout, target) },
      taskQueue: target.taskQueue ?? defaultQueue,
      options: { ...shared, ...own, params: Object.keys(params).length > 0 ? params : undefined },
      input: target.input,
      unavailable: target.unavailable,
    };
  });
  const clashes = [...sharedPlaces(targets.map((target) => ({ ...target, namespace: target.release.namespace })))];
  refuseAny(clashes);
  return {
    name,
    source,
    targets,
    waves: waves.map(({ name, approval, maxParallel, maxFailures, bake }) => ({
      name,
      needsApproval: approval,
      maxParallel,
      maxFailures,
      bakeMs: toMilliseconds(bake),
    })),
    onFailure,
    isDryRun: dryRun ?? false,
  };
}

/** A target's own deploy options, with its parameters among them. */
export function targetOptionsOf({ options, params }: Target, index: number): DeployOptions {
  const path = ['spec', 'targets', index, 'options'];
  const own = deployOptionsIn(options, path);
  if (own.dryRun !== undefined) refuse('is for a whole Rollout, and not for one target', [...path, 'dryRun']);
  return { ...own, params: { ...own.params, ...params } };
}

function deployOptionsIn(given: unknown, at: Path): DeployOptions {
  return parse(optionsSchemaOf('deploy'), given ?? {}, at);
}

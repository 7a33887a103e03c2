import { isMapping } from './objects.js';
import type { Verb } from './workflows.js';

// Temporal's UI sends one payload, and repeats only the first. So a run's options travel inside that one.

/** The first argument of a `deploy` or a `rollout` that has options. */
export interface ResourceWithOptions<Resource = unknown, Options = unknown> {
  resource: Resource;
  options?: Options;
}

/** A workflow's only argument. */
export function payloadOf(verb: Verb, target: unknown, options: object): object {
  return verb === 'deploy' ? { resource: target, options } : { ...(target as object), ...options };
}

export function isResourceWithOptions(payload: unknown): payload is ResourceWithOptions {
  return isMapping(payload) && 'resource' in payload && !('kind' in payload);
}

export function resourceIn(payload: unknown): unknown {
  return isResourceWithOptions(payload) ? payload.resource : payload;
}

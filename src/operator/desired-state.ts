import { readFacts } from '../engine/observe/cluster.js';
import { readResource, type Reading } from '../plan/compile.js';
import type { KubeObject } from '../protocol/objects.js';
import { digestOf } from '../release/record.js';
import { deployOptionsOf, destroyOptionsOf } from './annotations.js';
import type { Resource } from './resource.js';
import type { DesiredState } from './runner.js';

/** Only the fields that the resource's author sets, so that the operator's own writes never look like a change. */
export function inputOf({ apiVersion, kind, metadata: { name, namespace, uid }, spec }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, uid }, spec };
}

/** Avoids the client's `load`, which would let a Plan read the operator's files and run Helm. */
export function readingOf({ object, context }: Resource): Reading {
  return readResource(inputOf(object), context.blueprints);
}

/**
 * The digest covers the compiled Plan and not the facts, so a node's heartbeat starts no run. The facts come from the
 * API server and not from a watch: two operators with different caches would keep superseding each other's runs.
 */
export async function desiredDeploy({ object, session, context }: Resource, reading: Reading): Promise<DesiredState> {
  const [resource, options] = [inputOf(object), deployOptionsOf(object)];
  const { plan, secrets } = reading.compile(await readFacts(session, reading.queries));
  return {
    verb: 'deploy',
    digest: digestOf(object.metadata.uid ?? '', [resource, options, plan]),
    secrets: [...reading.secrets, ...secrets],
    start: (request) =>
      context.client.startDeploy(
        { resource, reading, warnings: [], locate: (problem) => problem },
        { ...options, ...request },
      ),
  };
}

export function desiredDestroy({ object, release, context }: Resource): DesiredState {
  const options = destroyOptionsOf(object);
  return {
    verb: 'destroy',
    digest: digestOf(object.metadata.uid ?? '', ['destroy', options]),
    secrets: [],
    start: (request) => context.client.startDestroy(release, { ...options, ...request }),
  };
}

import { readFacts } from '../engine/opening/facts.js';
import { readResource, type Reading } from '../plan/compile.js';
import type { KubeObject } from '../protocol/objects.js';
import { digestOf } from '../release/record.js';
import { deployOptionsOf, destroyOptionsOf } from './annotations.js';
import type { Resource } from './resource.js';
import type { Goal } from './runner.js';

/** Only what the resource's author decides, so that no write of ours changes it. */
export function inputOf({ apiVersion, kind, metadata: { name, namespace, uid }, spec }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, uid }, spec };
}

/** Never through the client's `load`, which would read the files and run the charts that a Plan names. */
export function read({ object, context }: Resource): Reading {
  return readResource(inputOf(object), context.blueprints);
}

/**
 * Its digest covers the Plan and not the facts, so a node's heartbeat starts nothing. The facts are read afresh:
 * two operators that judged by their caches could each undo what the other had started.
 */
export async function deployGoal({ object, session, context }: Resource, reading: Reading): Promise<Goal> {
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

export function destroyGoal({ object, release, context }: Resource): Goal {
  const options = destroyOptionsOf(object);
  return {
    verb: 'destroy',
    digest: digestOf(object.metadata.uid ?? '', ['destroy', options]),
    secrets: [],
    start: (request) => context.client.startDestroy(release, { ...options, ...request }),
  };
}

import { readFacts } from '../engine/observe/cluster.js';
import { readResource, type Reading } from '../plan/compile.js';
import type { KubeObject } from '../protocol/objects.js';
import { DATA_KINDS, type DataKind, type DeployOptions, type DestroyOptions } from '../protocol/options.js';
import { asGiven, InvalidInput } from '../protocol/problems.js';
import { digestOf } from '../release/record.js';
import { withCharts } from './charts.js';
import type { Resource } from './resource.js';
import type { DesiredState } from './runner.js';

/** Only the fields that the resource's author sets, so that the operator's own writes never look like a change. */
export function inputOf({ apiVersion, kind, metadata: { name, namespace, uid }, spec }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, uid }, spec };
}

/** What people have written, which is all that ends a hold. */
export function specDigestOf(object: KubeObject): string {
  const resume = object.metadata.annotations?.[`${PREFIX}resume`];
  return digestOf(object.metadata.uid ?? '', [inputOf(object), deployOptionsOf(object), resume]);
}

/** Avoids the client's `load`, which would let a Plan read the operator's files. */
export async function readingOf({ object, context }: Resource): Promise<{ resource: KubeObject; reading: Reading }> {
  const resource = await withCharts(inputOf(object), context.allowedUrls ?? []);
  return { resource, reading: readResource(resource, context.blueprints) };
}

/**
 * The digest covers the compiled Plan and not the facts, so a node's heartbeat starts no run. The facts come from the
 * API server and not from a watch: two operators with different caches would keep superseding each other's runs.
 */
export async function desiredDeploy(
  { object, session, context }: Resource,
  { resource, reading }: Awaited<ReturnType<typeof readingOf>>,
): Promise<DesiredState> {
  const options = deployOptionsOf(object);
  const { plan, secrets } = reading.compile(await readFacts(session, reading.queries));
  return {
    verb: 'deploy',
    digest: digestOf(object.metadata.uid ?? '', [resource, options, plan]),
    spec: specDigestOf(object),
    secrets: [...reading.secrets, ...secrets],
    start: (request) =>
      context.client.startDeploy({ resource, reading, warnings: [], locate: asGiven }, { ...options, ...request }),
  };
}

export function desiredDestroy({ object, release, context }: Resource): DesiredState {
  const options = destroyOptionsOf(object);
  return {
    verb: 'destroy',
    digest: digestOf(object.metadata.uid ?? '', ['destroy', options]),
    spec: 'destroy',
    secrets: [],
    start: (request) => context.client.startDestroy(release, { ...options, ...request }),
  };
}

/** What a resource may ask for. None of it names an account, a namespace or a release. */
const PREFIX = 'falsework.dev/';

export function isSuspended(resource: KubeObject): boolean {
  return isSet(resource, 'suspend') ?? false;
}

export function deployOptionsOf(resource: KubeObject): DeployOptions {
  return {
    adopt: isSet(resource, 'adopt'),
    allowMassPrune: isSet(resource, 'allow-mass-prune'),
    rollbackOnFailure: isSet(resource, 'rollback-on-failure'),
    unfix: listIn(resource, 'unfix'),
    skipGates: resource.metadata.annotations?.[`${PREFIX}skip-gates`],
    alsoDelete: dataToDelete(resource),
  };
}

export function destroyOptionsOf(resource: KubeObject): DestroyOptions {
  return isSet(resource, 'keep-objects') ? { keepObjects: true } : { alsoDelete: dataToDelete(resource) };
}

/** Anything but true and false is refused, since a "yes" that was ignored could delete what was to be kept. */
function isSet({ metadata }: KubeObject, name: string): true | undefined {
  const value = metadata.annotations?.[PREFIX + name] ?? 'false';
  if (value !== 'true' && value !== 'false') refuse(name, 'must be "true" or "false"');
  return value === 'true' || undefined;
}

function listIn({ metadata }: KubeObject, name: string): string[] | undefined {
  return metadata.annotations?.[PREFIX + name]?.split(/[,\s]+/).filter(Boolean);
}

function dataToDelete(resource: KubeObject): DataKind[] | undefined {
  return listIn(resource, 'delete')?.map(
    (word) => DATA_KINDS.find((kind) => kind === word) ?? refuse('delete', `may list ${DATA_KINDS.join(', ')}`),
  );
}

function refuse(name: string, message: string): never {
  throw new InvalidInput([{ path: ['metadata', 'annotations', PREFIX + name], message }]);
}

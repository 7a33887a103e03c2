import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, ignoring, KindNotServed } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import type { FactQuery, Facts } from '../../plan/blueprint.js';
import { isSecret } from '../../plan/late-values.js';
import type { KubeObject } from '../../protocol/objects.js';
import { messageOf, refuse } from '../../protocol/problems.js';
import type { ReleaseAccess } from '../release-access.js';

const OLDEST_MINOR = 27;

/** What tells one cluster from every other: the UID of `kube-system`. */
export async function clusterIdOf(kube: Kube): Promise<string | undefined> {
  return (await kube.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' }))?.metadata.uid;
}

/** Returns the cluster's version. */
export async function checkCluster(kube: Kube, intended: string | undefined): Promise<string> {
  const [{ gitVersion }, actual] = await Promise.all([
    kube.getPath<{ gitVersion: string }>('/version'),
    intended && clusterIdOf(kube),
  ]);
  if (intended && actual !== intended)
    refuse(
      `the worker is connected to another cluster (${kube.server}, ID ${actual}) than the one intended (ID ${intended}). ` +
        'Give each cluster a task queue of its own',
    );
  if (Number(/^v1\.(\d+)/.exec(gitVersion)?.[1]) < OLDEST_MINOR)
    refuse(`Kubernetes 1.${OLDEST_MINOR} or later is needed, and this is ${gitVersion}`);
  return gitVersion;
}

/** An account that is confined to a namespace may not read it. For that account it is there. */
export async function namespaceExists(kube: Kube, name: string): Promise<boolean> {
  try {
    return (await kube.get({ apiVersion: 'v1', kind: 'Namespace', name })) !== undefined;
  } catch (error) {
    if (hasCode(error, 403)) return true;
    throw error;
  }
}

export async function readFacts(access: ReleaseAccess, queries: Record<string, FactQuery>): Promise<Facts> {
  const answers = Object.entries(queries).map(async ([name, query]) => [name, await answer(access, query)] as const);
  return Object.fromEntries(await Promise.all(answers));
}

/** Queries come from the worker's own blueprints, never from an input, so the worker may answer cluster-wide ones. */
async function answer(
  access: ReleaseAccess,
  { apiVersion, kind, name, labelSelector, optional, namespace = access.release.namespace }: FactQuery,
): Promise<KubeObject[]> {
  try {
    const { namespaced } = await access.worker.discovery.resource({ apiVersion, kind });
    const kube = namespaced ? access.kube : access.worker;
    const scope = { apiVersion, kind, namespace };
    const found =
      name === undefined ? await kube.list({ ...scope, labelSelector }) : [await kube.get({ ...scope, name })];
    return found.filter((object) => object !== undefined).map(trimmed);
  } catch (error) {
    if (!(error instanceof KindNotServed)) throw error;
    if (optional) return [];
    refuse(`this resource needs to read ${kind} objects, and ${error.message}`);
  }
}

/** Facts are stored with each revision, so they lose their bulk and their secrets. */
function trimmed(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  if (object.kind === 'Node')
    return { ...object, metadata, status: { ...(object.status as object), images: undefined } };
  if (!isSecret(object)) return { ...object, metadata };
  const data = Object.fromEntries(Object.keys(object.data ?? {}).map((key) => [key, '']));
  return { ...object, metadata: { ...metadata, annotations: undefined }, data };
}

/** A cluster that drops packets would otherwise hold up its caller for minutes. */
const PROBE_MS = 10_000;

/** Why a cluster does not answer, or else its ID, if the caller may read that. */
export function probe(kube: Kube): Promise<{ outage?: string; cluster?: string }> {
  const asking = clusterIdOf(kube.with({ isUrgent: true }))
    .catch(ignoring(403))
    .then(
      (cluster) => ({ cluster }),
      (error: unknown) => ({ outage: messageOf(error) }),
    );
  // No signal would end the wait for discovery or for credentials, which other callers share.
  const silence = sleep(PROBE_MS, undefined, { ref: false });
  return Promise.race([asking, silence.then(() => ({ outage: `the cluster at ${kube.server} does not answer` }))]);
}

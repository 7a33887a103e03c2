import { hasCode } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { InvalidInput } from '../../protocol/problems.js';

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
  if (intended && actual !== intended) {
    const message =
      `the worker is connected to another cluster (${kube.server}, ID ${actual}) than the one intended (ID ${intended}). ` +
      'Give each cluster a task queue of its own';
    throw new InvalidInput([{ message }]);
  }
  if (Number(/^v1\.(\d+)/.exec(gitVersion)?.[1]) < OLDEST_MINOR) {
    throw new InvalidInput([{ message: `Kubernetes 1.${OLDEST_MINOR} or later is needed, and this is ${gitVersion}` }]);
  }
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

import type { KubeObject } from '../../protocol/objects.js';
import { readinessOf, troubleOf } from '../../readiness/index.js';
import { isStatefulSet } from '../model/kinds.js';

type StatefulSet = KubeObject<
  { updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } } },
  { observedGeneration?: number; currentRevision?: string; updateRevision?: string }
>;

/**
 * The pods that block a StatefulSet's update. Its controller waits for a pod to be ready before it replaces any, so
 * an unready pod of a revision that has been given up holds up the very fix for it.
 */
export function stuckPodsOf(object: KubeObject, pods: Iterable<KubeObject>): KubeObject[] {
  const { metadata, spec, status } = object as StatefulSet;
  if (!isStatefulSet(object) || !status?.updateRevision || status.observedGeneration !== metadata.generation) return [];
  if (spec?.updateStrategy?.type === 'OnDelete') return [];
  return [...pods].filter((pod) => {
    const { name, labels, ownerReferences, deletionTimestamp } = pod.metadata;
    const revision = labels?.['controller-revision-hash'];
    const isHeldBack = Number(name.split('-').at(-1)) < (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
    if (!ownerReferences?.some(({ uid }) => uid === metadata.uid) || deletionTimestamp || isHeldBack) return false;
    if (revision === status.updateRevision || readinessOf(pod).state === 'ready') return false;
    // A pod of the revision that was serving may only be starting, unless it shows trouble that will not pass.
    return revision !== status.currentRevision || (troubleOf(pod, [])?.severity ?? 'passing') !== 'passing';
  });
}

import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { readinessOf, troubleOf } from '../../readiness/index.js';
import { isStatefulSet } from './kinds.js';

type StatefulSet = KubeObject<
  {
    replicas?: number;
    ordinals?: { start?: number };
    selector?: { matchLabels?: Record<string, string> };
    volumeClaimTemplates?: { metadata?: { name?: string } }[];
    persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string; whenScaled?: string };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  },
  { observedGeneration?: number; currentRevision?: string; updateRevision?: string }
>;

export function deletesItsClaims(object: KubeObject): boolean {
  const policy = (object as StatefulSet).spec?.persistentVolumeClaimRetentionPolicy;
  return isStatefulSet(object) && policy?.whenDeleted === 'Delete';
}

/** The ordinals whose claims go if a live set gets this manifest. */
export function ordinalsLostBy(manifest: KubeObject, live: KubeObject): number[] {
  const { replicas: before = 1, ordinals: { start = 0 } = {} } = (live as StatefulSet).spec ?? {};
  const { replicas: after = before, persistentVolumeClaimRetentionPolicy: policy } =
    (manifest as StatefulSet).spec ?? {};
  const length = isStatefulSet(live) && policy?.whenScaled === 'Delete' ? before - after : 0;
  return Array.from({ length }, (_, index) => start + after + index);
}

/** Whether the set would mount a claim of this name, at some size. */
export function isNamedFor(set: KubeObject, claim: string): boolean {
  const stem = claim.replace(/-(0|[1-9]\d*)$/, '');
  const templates = (set as StatefulSet).spec?.volumeClaimTemplates;
  return (
    stem !== claim &&
    Array.isArray(templates) &&
    templates.some((each) => stem === `${each?.metadata?.name}-${set.metadata.name}`)
  );
}

/** A name alone proves nothing. A set's claim also has its selector's labels, and an ordinal that the set has had. */
export function isClaimOf(set: KubeObject, { metadata: claim }: KubeObject): boolean {
  const { replicas = 1, ordinals: { start = 0 } = {}, selector } = (set as StatefulSet).spec ?? {};
  const ordinal = Number(claim.name.split('-').at(-1));
  const hasLabels = Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => claim.labels?.[key] === value);
  // After a scale-down, the set has had an ordinal if its controller wrote that claim.
  const isControllerMade = claim.managedFields?.some(({ manager, fieldsV1 }) => {
    const spec = fieldsV1?.['f:spec'];
    return manager === 'kube-controller-manager' && isMapping(spec) && 'f:accessModes' in spec;
  });
  const hasHadOrdinal = (ordinal >= start && ordinal < start + replicas) || isControllerMade === true;
  return claim.namespace === set.metadata.namespace && isNamedFor(set, claim.name) && hasLabels && hasHadOrdinal;
}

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

export function firstOrdinalOf(set: KubeObject | undefined): number {
  return (set as StatefulSet | undefined)?.spec?.ordinals?.start ?? 0;
}

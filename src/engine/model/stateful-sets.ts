import type { KubeObject } from '../../protocol/objects.js';
import { isStatefulSet } from './kinds.js';

type StatefulSet = KubeObject<{
  volumeClaimTemplates?: { metadata?: { name?: string } }[];
  persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string };
}>;

export function deletesItsClaims(object: KubeObject): boolean {
  const policy = (object as StatefulSet).spec?.persistentVolumeClaimRetentionPolicy;
  return isStatefulSet(object) && policy?.whenDeleted === 'Delete';
}

export function isClaimOf(set: KubeObject, { metadata: claim }: KubeObject): boolean {
  const stem = claim.name.replace(/-\d+$/, '');
  const templates = (set as StatefulSet).spec?.volumeClaimTemplates ?? [];
  const isNamedFor = templates.some(({ metadata }) => stem === `${metadata?.name}-${set.metadata.name}`);
  return claim.namespace === set.metadata.namespace && stem !== claim.name && isNamedFor;
}

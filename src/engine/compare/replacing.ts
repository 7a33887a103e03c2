import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import { dataKindOf, isJob, isStatefulSet } from '../kinds.js';

type Retaining = KubeObject<{ persistentVolumeClaimRetentionPolicy?: { whenDeleted?: string } }>;

/** Why an object with an immutable change may not be deleted and made again. */
export function obstacleToReplacing(live: KubeObject, { name, replace, run }: Step): string | undefined {
  if (dataKindOf(live)) return 'it may hold data, so it is never replaced';
  if (deletesItsClaims(live)) return 'replacing it would delete its claims; first set its whenDeleted policy to Retain';
  if (isJob(live)) return run === 'once' ? 'it runs once, so it is never replaced' : undefined;
  return replace ? undefined : `to delete and recreate it, set "replace: true" on step ${name}`;
}

export function deletesItsClaims(object: KubeObject): boolean {
  return (
    isStatefulSet(object) && (object as Retaining).spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete'
  );
}

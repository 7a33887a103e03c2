import { createPatch } from 'rfc6902';
import { mapConcurrently, remembered } from '../../collections.js';
import { ApiError, hasCode, ignoring, KindNotServed } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { Change } from '../decide/compare.js';
import { clashesBetween } from '../decide/like-kubectl.js';
import type { DryRun, DryRuns } from '../decide/snapshot.js';
import { claimsToGrow, hasLargerClaims, withClaimSizesOf } from '../model/claim-sizes.js';
import { contentOf } from '../model/fields.js';
import { CLAIM } from '../model/kinds.js';
import { withoutTakenOver } from '../model/managed-fields.js';
import type { ReleaseAccess } from '../release-access.js';
import { faultsIn, immutableCause, isImmutable, LACKS_PERMISSION } from './api-errors.js';
import { namespaceExists } from './cluster.js';
import { listIn } from './live.js';

/** An object whose namespace does not exist yet is tried in this one, with a version that only a create accepts. */
const STAND_IN = { namespace: 'default', resourceVersion: '1' };

/** Has the API server try each change without keeping it. */
export async function dryRun(access: ReleaseAccess, changes: Change[], mayOnlyRead = false): Promise<DryRuns> {
  const namespaces = new Map<string, Promise<boolean>>();
  const answers = await mapConcurrently(changes, async (change): Promise<[string, DryRun]> => {
    const { namespace } = change.manifest.metadata;
    const exists =
      !namespace || change.live || remembered(namespaces, namespace, () => namespaceExists(access.kube, namespace));
    const { isForbidden, ...answer } = await ((await exists) ? tryInPlace : tryElsewhere)(access, change);
    return [change.key, isForbidden && mayOnlyRead ? { faults: [], warnings: [], isForbidden } : answer];
  });
  return new Map(answers);
}

async function tryInPlace(
  access: ReleaseAccess,
  { action, manifest, live }: Pick<Change, 'action' | 'manifest' | 'live'>,
): Promise<DryRun> {
  const warnings: string[] = [];
  const kube = access.kube.with({ onWarning: (warning) => warnings.push(warning) });
  // The server validates an object before it notices that the name is taken.
  const asNew = async (): Promise<DryRun> => {
    const creating = kube.create(manifest, { dryRun: true }).catch(ignoring(409));
    const answer = await creating.then(
      () => ({ faults: [] }),
      (error: unknown) => refusalOf(access.worker, manifest, error, false),
    );
    return { ...answer, warnings };
  };
  if (action === 'replace' || live?.metadata.deletionTimestamp) return asNew();
  if (live && hasLargerClaims(manifest, live)) {
    const rest = await tryInPlace(access, {
      action,
      live,
      manifest: withClaimSizesOf(live, manifest, { exactly: true }),
    });
    if (rest.immutable !== undefined || rest.faults.length > 0) return rest;
    // It will be deleted and made again, and its claims patched.
    const faults = [...(await asNew()).faults, ...(await growthFaults(access.kube, live, manifest))];
    return { ...rest, result: rest.result && withClaimSizesOf(manifest, rest.result), faults };
  }
  try {
    const applied = await kube.apply(manifest, { dryRun: true });
    return {
      result: action === 'adopt' && live ? await asAdopted(access.kube, applied, live) : applied,
      faults: [],
      warnings,
    };
  } catch (error) {
    if (live && isImmutable(error)) return { ...(await asNew()), immutable: immutableCause(error) };
    // The manifest may clash only with other managers' fields, which the real write takes over first.
    if (hasCode(error, 422) && (action === 'adopt' || clashesBetween(manifest, live).length > 0)) return asNew();
    return { ...(await refusalOf(access.worker, manifest, error, false)), warnings };
  }
}

/** Admission control knows which claims can grow. */
async function growthFaults(kube: Kube, live: KubeObject, manifest: KubeObject): Promise<Problem[]> {
  const faults = await mapConcurrently(
    claimsToGrow(live, manifest, await listIn(kube, CLAIM, [live])),
    async ({ claim, patch, storage }) => {
      try {
        await kube.patch(refOf(claim), 'merge', patch, { dryRun: true });
        return [];
      } catch (error) {
        if (!hasCode(error, 403, 422)) throw error;
        const storageClass = (claim.spec as { storageClassName?: string }).storageClassName ?? '';
        const why = /must support resize/.test(error.message)
          ? `its StorageClass "${storageClass}" does not have allowVolumeExpansion`
          : error.message;
        return {
          path: ['spec', 'volumeClaimTemplates'],
          message: `${labelOf(claim)} cannot grow to ${storage}: ${why}`,
        };
      }
    },
  );
  return faults.flat().slice(0, 1);
}

/** An apply alone leaves what the previous tool wrote. The server is asked again, since it gives some of that a default. */
async function asAdopted(kube: Kube, applied: KubeObject, live: KubeObject): Promise<KubeObject> {
  const adopted = withoutTakenOver(applied, live);
  const patch = createPatch(contentOf(live), contentOf(adopted));
  return (
    (await kube.patch(refOf(live), 'json', patch, { dryRun: true }).catch(ignoring(400, 403, 409, 422))) ?? adopted
  );
}

async function tryElsewhere({ kube, worker }: ReleaseAccess, { manifest }: Change): Promise<DryRun> {
  const applying = kube.apply({ ...manifest, metadata: { ...manifest.metadata, ...STAND_IN } }, { dryRun: true });
  const answer = await applying.then(
    () => ({ faults: [] }),
    (error: unknown) => refusalOf(worker, manifest, error, true),
  );
  return { ...answer, warnings: [] };
}

async function refusalOf(
  kube: Kube,
  manifest: KubeObject,
  error: unknown,
  isElsewhere: boolean,
): Promise<Pick<DryRun, 'faults' | 'isForbidden'>> {
  if (error instanceof KindNotServed) return { faults: [] };
  if (!(error instanceof ApiError) || error.isOutage) throw error;
  const isForbidden = error.code === 403 && LACKS_PERMISSION.test(error.message);
  return { faults: await faultsIn(kube, manifest, error, isElsewhere), ...(isForbidden && { isForbidden }) };
}

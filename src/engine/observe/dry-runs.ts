import { ApiError, hasCode, ignoring, KindNotServed } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { mapConcurrently } from '../concurrency.js';
import type { Change } from '../decide/compare.js';
import { clashesBetween } from '../decide/like-kubectl.js';
import type { DryRun, DryRuns } from '../decide/snapshot.js';
import { remembered } from '../model/collections.js';
import type { ReleaseAccess } from '../release-access.js';
import { immutableCause, isImmutable } from './api-errors.js';
import { namespaceExists } from './cluster.js';
import { faultsIn } from './server-faults.js';

/** An object whose namespace does not exist yet is tried in this one, with a version that only a create accepts. */
const STAND_IN = { namespace: 'default', resourceVersion: '1' };

/** Has the API server try each change without keeping it. */
export async function dryRun(access: ReleaseAccess, changes: Change[]): Promise<DryRuns> {
  const namespaces = new Map<string, Promise<boolean>>();
  const answers = await mapConcurrently(changes, async (change): Promise<[string, DryRun]> => {
    const { namespace } = change.manifest.metadata;
    const exists =
      !namespace || change.live || remembered(namespaces, namespace, () => namespaceExists(access.kube, namespace));
    return [change.key, await ((await exists) ? tryInPlace : tryElsewhere)(access, change)];
  });
  return new Map(answers);
}

async function tryInPlace(access: ReleaseAccess, { action, manifest, live }: Change): Promise<DryRun> {
  const warnings: string[] = [];
  const kube = access.kube.with({ onWarning: (warning) => warnings.push(warning) });
  // The server validates an object before it notices that the name is taken.
  const asNew = async (): Promise<DryRun> => {
    const creating = kube.create(manifest, { dryRun: true }).catch(ignoring(409));
    const faults = await creating.then(
      () => [],
      (error: unknown) => faultsOf(access.worker, manifest, error, false),
    );
    return { faults, warnings };
  };
  if (action === 'replace' || live?.metadata.deletionTimestamp) return asNew();
  try {
    return { result: await kube.apply(manifest, { dryRun: true }), faults: [], warnings };
  } catch (error) {
    if (live && isImmutable(error)) return { ...(await asNew()), immutable: immutableCause(error) };
    // The manifest may clash only with other managers' fields, which the real write takes over first.
    if (hasCode(error, 422) && (action === 'adopt' || clashesBetween(manifest, live).length > 0)) return asNew();
    return { faults: await faultsOf(access.worker, manifest, error, false), warnings };
  }
}

async function tryElsewhere({ kube, worker }: ReleaseAccess, { manifest }: Change): Promise<DryRun> {
  const applying = kube.apply({ ...manifest, metadata: { ...manifest.metadata, ...STAND_IN } }, { dryRun: true });
  const faults = await applying.then(
    () => [],
    (error: unknown) => faultsOf(worker, manifest, error, true),
  );
  return { faults, warnings: [] };
}

async function faultsOf(kube: Kube, manifest: KubeObject, error: unknown, isElsewhere: boolean): Promise<Problem[]> {
  if (error instanceof KindNotServed) return [];
  if (!(error instanceof ApiError) || error.isOutage) throw error;
  return faultsIn(kube, manifest, error, isElsewhere);
}

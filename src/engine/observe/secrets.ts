import { LRUCache } from 'lru-cache';
import { ignoring, type ApiError } from '../../kube/errors.js';
import { isSecret, valuesOfSecret } from '../../plan/late-values.js';
import { objectsIn } from '../../plan/phases.js';
import { keyOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { releaseLabel, type ReleaseRef } from '../../protocol/workflows.js';
import { markedBy } from '../../release/marks.js';
import type { ReleaseRecord, Revision, StoredPlan } from '../../release/record.js';
import { Records } from '../../release/records.js';
import { Store } from '../../release/store.js';
import { sourcesOfValues } from '../decide/values.js';
import { masksOf, type Masks } from '../model/mask.js';
import type { PlanIndex } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';
import { readLive } from './live.js';

type Secrets = Pick<StoredPlan, 'secrets' | 'secretParameters'>;

/** A stored Plan never changes, and its digest is keyed with its release's salt. */
const secretsByPlan = new LRUCache<string, Secrets>({ max: 1000, ttl: 60_000, ttlAutopurge: true });

/** Masks for the secrets of a Plan and of the revisions before it, which the live objects may still hold. */
export async function readMasks(
  access: ReleaseAccess,
  index: PlanIndex,
  { revisions, passwords = {} }: Pick<ReleaseRecord, 'revisions' | 'passwords'>,
  live: string[] = [],
): Promise<Masks> {
  const all = [index.stored, ...(await readStoredSecrets(access.store, revisions))];
  return masksOf(
    {
      secrets: [...all.flatMap(({ secrets }) => secrets), ...Object.values(passwords), ...live],
      secretParameters: all.flatMap(({ secretParameters = [] }) => secretParameters),
    },
    objectsIn(index.plan),
  );
}

function readStoredSecrets(store: Store, revisions: Revision[]): Promise<Secrets[]> {
  const read = async (digest: string): Promise<Secrets> => {
    const { secrets = [], secretParameters } =
      secretsByPlan.get(digest) ?? (await store.find<StoredPlan>(digest)) ?? {};
    secretsByPlan.set(digest, { secrets, secretParameters });
    return { secrets, secretParameters };
  };
  return Promise.all(
    [
      ...new Set(
        revisions.flatMap(({ plan, isPublic, renderings = {} }) =>
          isPublic ? [] : [plan, ...Object.values(renderings)],
        ),
      ),
    ].map(read),
  );
}

/** The secret values of the other releases whose objects these are, as far as the caller may read them. */
export async function readOwnersSecrets({ kube, release }: ReleaseAccess, objects: KubeObject[]): Promise<string[]> {
  const owners = new Map(objects.flatMap((each) => markedBy(each) ?? []).map((owner) => [releaseLabel(owner), owner]));
  owners.delete(releaseLabel(release));
  const read = async (owner: ReleaseRef): Promise<Secrets[]> =>
    readStoredSecrets(new Store(kube, owner), (await new Records(kube, owner).read()).record.revisions);
  const stored = await Promise.all([...owners.values()].map((owner) => read(owner).catch(ignoring(403))));
  return stored.flatMap((all = []) => all.flatMap(({ secrets }) => secrets));
}

/** The values in a Plan's live Secrets, in those that it refers to, and in `others`. */
export async function readSecretValues(
  { kube }: ReleaseAccess,
  index: PlanIndex,
  others: ObjectRef[] = [],
): Promise<string[]> {
  const planned = objectsIn(index.plan).filter(isSecret);
  const refs = [...planned.map(refOf), ...sourcesOfValues(index, planned).secrets, ...others];
  // A refusal means that the run never knew the values. After any other error, text could not be masked.
  const onUnreadable = (_refs: ObjectRef[], error: ApiError): void => {
    if (error.isTransient) throw error;
  };
  const live = await readLive(kube, [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()], { onUnreadable });
  return [...live.values()].flatMap(valuesOfSecret);
}

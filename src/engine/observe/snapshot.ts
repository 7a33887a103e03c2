import { ignoring } from '../../kube/errors.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { Records, type Versioned } from '../../release/records.js';
import { mapConcurrently } from '../concurrency.js';
import { capturesFor } from '../decide/captures.js';
import type { Goal } from '../decide/goal.js';
import { afterOf } from '../decide/guards.js';
import { donorsOf, entriesNotIn, withCorrectScopes } from '../decide/ownership.js';
import { namesakesOf } from '../decide/replacement.js';
import type { Snapshot } from '../decide/snapshot.js';
import { isStatefulSet } from '../model/kinds.js';
import type { ReleaseAccess } from '../release-access.js';
import { listIn, readLive } from './live.js';
import { begunAmong, observeObjects } from './objects.js';
import { RelatedReader } from './related.js';

const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };

/** Reads all that deciding a goal depends on. It writes nothing. */
export async function takeSnapshot(
  access: ReleaseAccess,
  goal: Goal,
  known: Versioned & Pick<Snapshot, 'history' | 'runId'>,
): Promise<Snapshot> {
  const { kube } = access;
  const { index, options, origin } = goal;
  const { record, history } = known;
  const items = [...index.items.values()];
  const unplanned = entriesNotIn(index, withCorrectScopes(record.objects, index)).map(([, entry]) => entry);
  const fixedAfter = record.fixed.flatMap((fixed) =>
    fixed.holds || goal.endsRelease ? [] : (afterOf(fixed, goal) ?? []),
  );
  const live = await readLive(kube, [...items.map(({ object }) => refOf(object)), ...unplanned, ...fixedAfter]);
  const existing = (refs: Parameters<typeof keyOf>[0][]): KubeObject[] =>
    refs.flatMap((it) => live.get(keyOf(it)) ?? []);

  const captures = options.refresh ? {} : capturesFor(index.plan, record, [...history, ...(origin ? [origin] : [])]);
  const namesakes = items.flatMap((item) => (live.has(item.key) ? [] : namesakesOf(item, record.objects)));
  const [observed, begunJobs, others, donors, claims, related] = await Promise.all([
    observeObjects(access, { index, items, live, captures }),
    begunAmong(kube, existing(fixedAfter)),
    mapConcurrently(namesakes, async (ref) => (await kube.get(ref).catch(ignoring(403))) ?? []),
    Promise.all(donorsOf(goal).map(async (donor) => (await new Records(kube, donor).read()).record)),
    listIn(kube, CLAIM, existing(unplanned).filter(isStatefulSet)).catch(ignoring(403)),
    new RelatedReader(access.worker).readAll(live),
  ]);
  return {
    ...known,
    ...observed,
    live: new Map([...observed.live, ...others.flat().map((each) => [keyOf(each), each] as const)]),
    begunJobs: new Set([...observed.begunJobs, ...begunJobs]),
    captures,
    donors,
    claims: claims ?? [],
    related,
  };
}

import { mapConcurrently } from '../../collections.js';
import { ignoring, type ApiError } from '../../kube/errors.js';
import { keyOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { asksToBeKept } from '../../release/marks.js';
import { Records, type Versioned } from '../../release/records.js';
import { holdsData, isConsentedTo } from '../decide/deletion.js';
import { afterOf } from '../decide/fixed.js';
import { entriesToPrune, stepsToDecide, type Goal } from '../decide/goal.js';
import { donorsOf, entriesOnRecord, nextRevision } from '../decide/ownership.js';
import { homeOf } from '../decide/pruning.js';
import { namesakesOf } from '../decide/replacement.js';
import { mayBeAutoscaled } from '../decide/shared-fields.js';
import type { Snapshot } from '../decide/snapshot.js';
import { onChangeStepsAfter } from '../decide/steps.js';
import { tasksOf } from '../decide/tasks.js';
import { capturesFor, capturesOf } from '../decide/values.js';
import { hasLargerClaims } from '../model/claim-sizes.js';
import { CLAIM, isStatefulSet } from '../model/kinds.js';
import { hasMembers } from '../model/members.js';
import type { ReleaseAccess } from '../release-access.js';
import { listIn, notingIn, readLive, RelatedReader } from './live.js';
import { readDependants, readNeighbours } from './neighbours.js';
import { begunAmong, observeObjects } from './objects.js';

/** Reads all that deciding a goal depends on. It writes nothing. */
export async function takeSnapshot(
  access: ReleaseAccess,
  goal: Goal,
  known: Versioned & Pick<Snapshot, 'history' | 'runId'>,
): Promise<Snapshot> {
  const { kube } = access;
  const { index, options, origin, starting } = goal;
  const { record, history } = known;
  const steps = stepsToDecide(goal);
  const items = steps.flatMap((step) => index.itemsOf(step));
  const entries = entriesOnRecord(record, goal);
  const unplanned = entriesToPrune(goal, entries).map(([, entry]) => entry);
  const fixed = starting ? [] : [...record.fixed, ...(record.pendingFixed ?? [])];
  const fixedAfter = fixed.flatMap((each) => (each.holds ? [] : (afterOf(each, goal) ?? [])));
  // A step that turns out to change makes these due.
  const later = starting ? tasksOf(index, onChangeStepsAfter(index, steps)).map(({ object }) => refOf(object)) : [];

  const unreadable = new Map<string, ApiError>();
  const onUnreadable = notingIn(unreadable);
  const [recorded, planned] = await Promise.all([
    readLive(kube, [...unplanned, ...fixedAfter, ...later], { anyVersion: true, onUnreadable }),
    readLive(
      kube,
      items.map(({ object }) => refOf(object)),
      { onUnreadable },
    ),
  ]);
  const live = new Map([...recorded, ...planned]);
  const existing = (refs: ObjectRef[]): KubeObject[] => refs.flatMap((ref) => live.get(keyOf(ref)) ?? []);
  const resized = items.flatMap(({ key, object }) =>
    !entries[key] || mayBeAutoscaled(object, live.get(key)) || hasLargerClaims(object, live.get(key)) ? [object] : [],
  );
  const setsWithMembers = items.flatMap(
    (item) => (isStatefulSet(item.object) && hasMembers(item) && live.get(item.key)) || [],
  );
  const claims =
    (await listIn(kube, CLAIM, [...existing(unplanned), ...resized].filter(isStatefulSet)).catch(ignoring(403))) ?? [];

  const reusable = options.refresh ? [] : [...history, ...(origin ? [origin] : [])];
  const captures = starting ? capturesOf(record, nextRevision(known)) : capturesFor(index, record, reusable);
  const namesakes = items.flatMap((item) => (live.has(item.key) ? [] : namesakesOf(item, entries)));
  const mayGo = [...existing(unplanned), ...claims].filter(
    (each) => holdsData(each) && isConsentedTo(each, options.alsoDelete ?? []),
  );
  const [observed, begunJobs, others, donors, neighbours, dependants, related, pods] = await Promise.all([
    observeObjects(access, { index, items, live, captures }),
    begunAmong(kube, existing(fixedAfter)),
    mapConcurrently(namesakes, async (ref) => (await kube.get(ref).catch(ignoring(403))) ?? []),
    Promise.all(donorsOf(goal).map(async (donor) => (await new Records(kube, donor).read()).record)),
    readNeighbours(kube, options.deleteNamespace ? [...mayGo, homeOf(goal.release)] : mayGo),
    readDependants(
      kube,
      existing(unplanned).filter((each) => !asksToBeKept(each) && isConsentedTo(each, options.alsoDelete ?? [])),
      { everyKind: true },
    ),
    new RelatedReader(access.worker).readAll(planned),
    listIn(kube, { apiVersion: 'v1', kind: 'Pod', metadataOnly: true }, setsWithMembers),
  ]);
  return {
    ...known,
    ...observed,
    live: new Map([...observed.live, ...others.flat().map((each) => [keyOf(each), each] as const)]),
    begunJobs: new Set([...observed.begunJobs, ...begunJobs]),
    captures,
    donors,
    claims,
    pods,
    neighbours,
    dependants,
    unreadable,
    related,
  };
}

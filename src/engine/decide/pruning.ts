import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { foreignMarksOn, markedBy } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { isClaim, isNamespace, isStatefulSet } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';
import { deletesItsClaims, isClaimOf, isNamedFor } from '../model/stateful-sets.js';
import { Tier } from '../model/tiers.js';
import { casualtiesOf } from './cascades.js';
import { describeKeeping, liveUsersOf, reasonsToKeep, type KeepReason } from './deletion.js';
import { entriesToPrune, type Goal } from './goal.js';
import { isCopy, isOurs, type Entries } from './ownership.js';
import type { Snapshot } from './snapshot.js';

/** An object of the release that the Plan no longer holds. */
export interface PruneCandidate {
  key: string;
  entry: Entry;
  live: KubeObject;
  /** Why it is kept, if it is. */
  keptBecause?: KeepReason;
}

const USUAL_REASONS: KeepReason['kind'][] = [
  'annotated',
  'holds-data',
  'in-every-namespace',
  'holds-the-record',
  'hook',
  'opens-data',
];

/** Whether the run takes an object out of the release, by deleting it or by giving it back. */
export function leaves({ entry, keptBecause }: PruneCandidate): boolean {
  return !keptBecause || entry.givingBack === true;
}

/** Lists the release's objects that are outside the Plan, and says which are kept. The rest are deleted. */
export function decidePruning(
  goal: Goal,
  snapshot: Snapshot,
  entries: Entries,
): { candidates: PruneCandidate[]; problems: Problem[]; warnings: Problem[] } {
  const { index, release, options } = goal;
  const lasting = [...index.items.values()].filter(({ step }) => !isHelper(step));
  const planned = lasting.map(({ object }) => object);
  const recorded = entriesToPrune(goal, entries).flatMap(
    ([key, entry]) => candidateFor(key, entry, goal, snapshot) ?? [],
  );
  const sets = recorded.filter(
    ({ live, keptBecause }) => isStatefulSet(live) && !keptBecause && !deletesItsClaims(live),
  );
  const plannedSets = planned.filter(isStatefulSet);
  const isInUseAgain = ({ entry }: PruneCandidate): boolean =>
    entry.unmarked === 'derived' &&
    plannedSets.some((set) => set.metadata.namespace === entry.namespace && isNamedFor(set, entry.name));
  const derived = sets.flatMap((set) => claimsLeftBy(set, snapshot.claims)).filter(({ key }) => !entries[key]);
  const all = [...recorded, ...derived].filter((each) => !isInUseAgain(each));

  const reasons = reasonsToKeep(
    all.filter(({ keptBecause }) => !keptBecause).map(({ live }) => live),
    {
      release,
      alsoDelete: options.alsoDelete ?? [],
      staying: [
        ...lasting.map(({ key, object }) => withOwnersOf(snapshot.live.get(key), object)),
        ...all.filter(({ keptBecause }) => keptBecause).map(({ live }) => live),
      ],
      changing: new Set(index.items.keys()),
      neighbours: snapshot.neighbours,
      dependants: snapshot.dependants,
      entries,
    },
  );
  const keptData = all.filter(({ live, keptBecause }) => {
    const { kind } = keptBecause ?? reasons.get(live) ?? {};
    return kind === 'takes-claims' || kind === 'would-cascade' || (kind && (isClaim(live) || isStatefulSet(live)));
  });
  for (const { entry, live } of all.filter(({ entry, live }) => entry.mayBeMadeUp && !reasons.has(live))) {
    const holder = keptData.find((each) => each.entry.step === entry.step);
    if (holder) reasons.set(live, { kind: 'opens-data', other: labelOf(holder.entry) });
  }

  const candidates = all.map((each): PruneCandidate => {
    const keptBecause: KeepReason | undefined =
      each.keptBecause ??
      reasons.get(each.live) ??
      (isHome(each.live, release) ? { kind: 'holds-the-record' } : undefined);
    return keptBecause ? { ...each, entry: { ...each.entry, kept: true }, keptBecause } : each;
  });
  // Left running beside its successor, it would pass for gone. A rollback is the way out of a failure, so it goes on.
  const isRefused = ({ entry, key, keptBecause }: PruneCandidate): boolean =>
    keptBecause?.kind === 'takes-claims' &&
    !(
      goal.restoresRevision ||
      options.undo ||
      options.keepObjects ||
      (options.deleteNamespace && entry.namespace === release.namespace)
    ) &&
    (goal.endsRelease || !entries[key]?.kept);
  return {
    candidates,
    problems: candidates.filter(isRefused).map(({ live, keptBecause }) => ({
      message: `${labelOf(live)}: ${keptBecause && describeKeeping(keptBecause)}`,
    })),
    warnings: candidates
      .filter((each) => !isRefused(each))
      .flatMap((each) => warningAbout(each, goal, snapshot) ?? [])
      .map((message) => ({ message })),
  };
}

/** What `--delete-namespace` deletes although it is not the release's. */
export function strangersIn(
  { release }: Goal,
  { neighbours }: Snapshot,
  candidates: PruneCandidate[],
): { strangers: KubeObject[]; warnings: Problem[] } {
  const home = homeOf(release);
  const ours = new Set(candidates.filter(({ keptBecause }) => keptBecause?.kind !== 'copy').map(({ key }) => key));
  const strangers = liveUsersOf(home, ours, { neighbours, release }).filter(
    ({ metadata }) => !metadata.ownerReferences,
  );
  const listed = neighbours.get(keyOf(home));
  const messages = [
    strangers.length > 0 &&
      `these are not the release's, and go with its namespace: ${listSome(strangers.map(labelOf), 20)}`,
    listed && 'unreadable' in listed && `cannot list what else goes with the namespace: ${listed.unreadable}`,
  ];
  return { strangers, warnings: messages.filter((each) => typeof each === 'string').map((message) => ({ message })) };
}

export function homeOf({ namespace: name }: ReleaseRef): KubeObject {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

function isHome(object: KubeObject, release: ReleaseRef): boolean {
  return isNamespace(object) && object.metadata.name === release.namespace;
}

/** Nothing if the object is gone, or is now someone else's. */
function candidateFor(
  key: string,
  recorded: Entry,
  goal: Goal,
  { live, unreadable }: Snapshot,
): PruneCandidate | undefined {
  const { kept, makesWayFor, givingBack, ...entry } = recorded;
  const { apiVersion, kind, name, namespace, uid } = entry;
  // An object that cannot be read may well be there. It is read again before it is deleted.
  const object = unreadable.has(key) ? { apiVersion, kind, metadata: { name, namespace, uid } } : live.get(key);
  if (!object) return undefined;
  if (isCopy(object, entry, goal.release)) return { key, entry, live: object, keptBecause: { kind: 'copy' } };
  if (!unreadable.has(key) && !isOurs(object, entry, goal.release)) return undefined;

  const candidate = { key, entry: { ...entry, uid: object.metadata.uid }, live: object };
  if (isToBeGivenBack(recorded, goal)) {
    const keptBecause = { kind: 'given-back', adoptedIn: entry.adoption?.revision } as const;
    return { ...candidate, entry: { ...candidate.entry, givingBack: true }, keptBecause };
  }
  if (isNamespace(object) && !entry.created) return { ...candidate, keptBecause: { kind: 'not-created' } };
  if (goal.options.undo && (entry.protected || entry.pendingProtection)) {
    // Left as protected, it would have every later deploy of the good version refused.
    const unproven = { ...candidate.entry, protected: undefined, pendingProtection: true } as const;
    return { ...candidate, entry: unproven, keptBecause: { kind: 'protected-by-failure' } };
  }
  if (entry.pendingProtection && !entry.protected && !goal.endsRelease)
    return { ...candidate, keptBecause: { kind: 'protected-by-failure' } };
  const { hook, needsConfirmation } = foreignMarksOn(object);
  if (needsConfirmation && !goal.endsRelease && !goal.options.allowMassPrune)
    return { ...candidate, keptBecause: { kind: 'unconfirmed' } };
  return hook && (hook.outlivesRelease || !goal.endsRelease)
    ? { ...candidate, keptBecause: { kind: 'hook' } }
    : candidate;
}

/** An adopted object is ours once a revision that holds it succeeds, until a rollback goes to a time before that. */
function isToBeGivenBack(
  { adoption, unmarked, givingBack }: Entry,
  { restoresRevision, origin, options }: Goal,
): boolean {
  // A workload that this very run adopts, in order to replace it, is the only derived one with an adoption.
  if (!adoption || unmarked === 'derived') return false;
  const goesBack = restoresRevision ?? options.undo;
  return Boolean(givingBack || !adoption.succeeded || (goesBack && (origin?.number ?? 0) < adoption.revision));
}

/** The claims that a StatefulSet made outlive it, so they become ours to list and, on request, to delete. */
function claimsLeftBy(
  { entry: { step, order, foundClaims }, live: set }: PruneCandidate,
  claims: KubeObject[],
): PruneCandidate[] {
  const place = { step, order: order - Tier.Workloads + Tier.Wiring };
  return claims
    .filter((claim) => isClaimOf(set, claim) && !markedBy(claim) && !foundClaims?.includes(claim.metadata.name))
    .map((live) => ({
      key: keyOf(live),
      entry: { ...refOf(live), ...place, uid: live.metadata.uid, unmarked: 'derived' },
      live,
    }));
}

function withOwnersOf(live: KubeObject | undefined, object: KubeObject): KubeObject {
  const { ownerReferences } = live?.metadata ?? {};
  return ownerReferences ? { ...object, metadata: { ...object.metadata, ownerReferences } } : object;
}

/** What is kept as a matter of course is only listed. A warning is for what the user has no reason to expect. */
function warningAbout(
  { live, keptBecause }: PruneCandidate,
  { options }: Goal,
  { dependants }: Snapshot,
): string | undefined {
  if (options.keepObjects) return undefined;

  const claims = keptBecause ? [] : casualtiesOf(live, dependants).filter(isClaim);
  if (claims.length > 0) return `${labelOf(live)} takes its claims with it: ${listSome(claims.map(labelOf))}`;
  const isUsual = !keptBecause || USUAL_REASONS.includes(keptBecause.kind);
  const isUnasked = isNamespace(live) && !options.alsoDelete?.includes('namespaces');
  return isUsual || isUnasked ? undefined : `${labelOf(live)} is kept: ${describeKeeping(keptBecause)}`;
}

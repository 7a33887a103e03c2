import { ignoring } from '../../kube/errors.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { DataKind } from '../../protocol/workflows.js';
import { hasPods } from '../../readiness/index.js';
import { markedBy } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { remembered } from '../batches.js';
import { asksToBeKept, isOurs, leavingEntries } from '../compare/ownership.js';
import { deletesItsClaims } from '../compare/replacing.js';
import type { Scene } from '../compare/scene.js';
import { isJob, isNamespace, isStatefulSet } from '../kinds.js';
import type { Live } from '../live.js';
import { Phase } from '../phases.js';
import { isHelper, type Item } from '../plan-index.js';
import { claimsOf } from '../pod-spec.js';
import { reasonsToKeep } from './keeping.js';

/** An object of the release that the Plan no longer holds. */
export interface Leaving {
  entry: Entry;
  live: KubeObject;
  /** Why it is kept, if it is. */
  keptBecause?: string;
}

/** A namespace that is kept only for this reason can go once a destroy has closed. */
export const HOLDS_THE_RECORD = "it holds the release's record";

type StatefulSet = KubeObject<{
  volumeClaimTemplates?: { metadata?: { name?: string } }[];
}>;

/** Decides, in the record, what goes and what stays. Entries for what is gone or is not ours are forgotten. */
export async function sortLeaving(scene: Scene, live: Live, alsoDelete: DataKind[] = []): Promise<Leaving[]> {
  const { record, index, session } = scene;
  const planned = [...index.items.values()].filter(({ step }) => !isHelper(step)).map(({ object }) => object);
  const sets = planned.filter(isStatefulSet);
  await enterDerivedClaims(scene, live);
  const ours = leavingEntries(scene).flatMap(([key, { kept, makesWayFor, ...entry }]) => {
    const object = live.get(key);
    const isInUse = entry.unmarked === 'derived' && object && sets.some((set) => isClaimOf(set, object));
    if (object && !isInUse && isOurs(object, entry, session.release)) return [{ key, entry, object }];
    delete record.objects[key];
    return [];
  });
  const reasons = reasonsToKeep(
    ours.map(({ object }) => object),
    planned,
    alsoDelete,
  );
  return ours.map(({ key, entry, object }) => {
    const isHome = isNamespace(object) && object.metadata.name === session.release.namespace;
    const keptBecause = reasons.get(object) ?? (isHome ? HOLDS_THE_RECORD : undefined);
    record.objects[key] = { ...entry, uid: object.metadata.uid, ...(keptBecause && { kept: true }) };
    return { entry: record.objects[key], live: object, keptBecause };
  });
}

/** The claims that a StatefulSet made outlive it, so they become ours to list and, on request, to delete. */
async function enterDerivedClaims(scene: Scene, live: Live): Promise<void> {
  const { record, session } = scene;
  const claims = new Map<string | undefined, Promise<KubeObject[] | undefined>>();
  for (const [key, entry] of leavingEntries(scene)) {
    const set = live.get(key);
    if (!set || !isStatefulSet(set) || !isOurs(set, entry, session.release) || asksToBeKept(set)) continue;
    if (deletesItsClaims(set)) {
      session.warn({
        message: `${labelOf(set)} takes its claims with it, as its persistentVolumeClaimRetentionPolicy says`,
      });
      continue;
    }
    const selection = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: entry.namespace };
    const found = await remembered(claims, entry.namespace, () => session.kube.list(selection).catch(ignoring(403)));
    for (const claim of found?.filter((each) => isClaimOf(set, each) && !markedBy(each)) ?? []) {
      const order = entry.order - Phase.Workloads + Phase.Wiring;
      record.objects[keyOf(claim)] = {
        ...refOf(claim),
        step: entry.step,
        order,
        uid: claim.metadata.uid,
        unmarked: 'derived',
      };
      live.set(keyOf(claim), claim);
    }
  }
}

function isClaimOf(set: KubeObject, { metadata: claim }: KubeObject): boolean {
  const stem = claim.name.replace(/-\d+$/, '');
  const templates = (set as StatefulSet).spec?.volumeClaimTemplates ?? [];
  const isNamedFor = templates.some(({ metadata }) => stem === `${metadata?.name}-${set.metadata.name}`);
  return claim.namespace === set.metadata.namespace && stem !== claim.name && isNamedFor;
}

/** A workload that returns as another kind must be gone before its successor starts: two databases on one disk corrupt it. */
export function arrangeSuccessions({ index }: Scene, leaving: Leaving[], created: Item[]): Problem[] {
  const isDaemon = (object: KubeObject): boolean => hasPods(object) && !isJob(object);
  const newcomers = created.filter(({ object, step }) => isDaemon(object) && !isHelper(step));
  return leaving.flatMap(({ entry, live, keptBecause }) => {
    if (keptBecause || !isDaemon(live)) return [];
    const successor = newcomers.find(
      ({ object }) =>
        object.kind !== live.kind &&
        object.metadata.namespace === entry.namespace &&
        (object.metadata.name === entry.name || claimsOf(object).some((claim) => claimsOf(live).includes(claim))),
    );
    if (!successor) return [];
    entry.makesWayFor = successor.step.name;
    const message = `takes the place of ${labelOf(live)}, which must be deleted first; allow that with "replace: true" on step ${successor.step.name}`;
    return successor.step.replace ? [] : [index.problemWith(successor, message)];
  });
}

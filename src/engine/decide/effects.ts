import { remembered } from '../../collections.js';
import { isBuiltIn, keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { workloadWatchedBy } from '../../readiness/custom.js';
import { tellsGeneration } from '../../readiness/status.js';
import { digestOf, type Entry, type ReleaseRecord } from '../../release/record.js';
import { contains } from '../model/fields.js';
import { rolls } from '../model/kinds.js';
import { isHelper, PlanIndex, ruleFor, type PlanItem } from '../model/plan-index.js';
import { configOf, unprobedContainersOf, type Workload } from '../model/pod-spec.js';
import { writes, type Change } from './compare.js';
import { changesData, restartsOnConfig } from './manifests.js';
import type { Live } from './snapshot.js';

// A write can have effects that the object's readiness does not show at once, or at all.

/** How long a controller may take to show that it has seen a change. Some never do. */
const REACTION_MS = 10_000;

interface Observers {
  /** By a workload's key: the custom resources that act on its new pods. */
  watchers: Map<string, (PlanItem & { intervalMs: number })[]>;
  /** By the key of a ConfigMap or Secret: the workloads that read it, and whose steps do not wait for it. */
  unorderedReaders: Map<string, PlanItem[]>;
}

const observersByIndex = new WeakMap<PlanIndex, Observers>();

export function observersIn(index: PlanIndex): Observers {
  return remembered(observersByIndex, index, () => {
    const { watchers, unorderedReaders }: Observers = { watchers: new Map(), unorderedReaders: new Map() };
    for (const item of [...index.items.values()].filter(({ step }) => !isHelper(step))) {
      const { step, object } = item;
      const watched = isBuiltIn(object.apiVersion) ? undefined : workloadWatchedBy(object);
      if (watched) remembered(watchers, keyOf(watched.ref), () => []).push({ ...item, intervalMs: watched.intervalMs });
      for (const ref of rolls(object) && restartsOnConfig(object) ? configOf(object) : []) {
        const config = index.items.get(keyOf(ref));
        const isOrdered = config && (config.step === step || index.upstreamOf(step).has(config.step.name));
        if (config && !isOrdered && restartsOnConfig(config.object))
          remembered(unorderedReaders, config.key, () => []).push(item);
      }
    }
    return { watchers, unorderedReaders };
  });
}

/** Workloads that will keep running with old configuration, because nothing makes it come before them. */
export function unorderedConfigWarnings(index: PlanIndex, changes: Change[]): Problem[] {
  return changes.flatMap((config) =>
    staleReadersOf(index, config).map((reader) =>
      index.problemWith(
        reader,
        `is not restarted for the changed ${labelOf(config.object)}, because its step does not need step ${config.step.name}`,
      ),
    ),
  );
}

function staleReadersOf(index: PlanIndex, change: Change): PlanItem[] {
  const { key, manifest, live } = change;
  return (writes(change) && changesData(manifest, live) && observersIn(index).unorderedReaders.get(key)) || [];
}

/** The custom resources that a change of a workload's pods sets to work. */
export function watchersOf(index: PlanIndex, { key, manifest, live }: Change): (PlanItem & { intervalMs: number })[] {
  const [before, after] = [live, manifest].map((each) => (each as Workload | undefined)?.spec?.template);
  return (before && !contains(before, after) && observersIn(index).watchers.get(key)) || [];
}

/** What must be on record before these writes, to tell later whether they have had their effect. By key. */
export function effectsOf(
  index: PlanIndex,
  changes: Change[],
  { watchers, salt, now }: { watchers: Live; salt: string; now: number },
): [string, Pick<Entry, 'oldStatus' | 'staleSince'>][] {
  type Effect = ReturnType<typeof effectsOf>[number];
  const oldStatusOf = (live: KubeObject | undefined, patienceMs: number, generation?: number): Effect[] =>
    live && Object.keys(live.status ?? {}).length > 0
      ? [[keyOf(live), { oldStatus: { digest: digestOf(salt, live.status), until: now + patienceMs, generation } }]]
      : [];
  return changes.flatMap((change) => {
    const { action, live } = change;
    const isSilent = live && action !== 'replace' && !isBuiltIn(live.apiVersion) && !tellsGeneration(live);
    return [
      ...(isSilent ? oldStatusOf(live, REACTION_MS, live.metadata.generation) : []),
      ...watchersOf(index, change).flatMap(({ key, intervalMs }) =>
        oldStatusOf(watchers.get(key), 2 * intervalMs + REACTION_MS),
      ),
      ...staleReadersOf(index, change).map(({ key }): Effect => [key, { staleSince: now }]),
    ];
  });
}

export function withEffects(record: ReleaseRecord, effects: ReturnType<typeof effectsOf>): ReleaseRecord {
  const objects = { ...record.objects };
  for (const [key, effect] of effects) {
    const entry = objects[key];
    // A watcher that is changed along with its workload still has the longer time.
    const isShorter = (entry?.oldStatus?.until ?? 0) > (effect.oldStatus?.until ?? Infinity);
    if (entry && !isShorter) objects[key] = { ...entry, ...effect };
  }
  return { ...record, objects };
}

/** Until when to wait, if a custom resource still has the status that it had before a change. */
export function awaitsReactionUntil({ objects, salt }: ReleaseRecord, live: KubeObject): number | undefined {
  const { digest, until, generation } = objects[keyOf(live)]?.oldStatus ?? {};
  const isUnchanged = digest !== undefined && digest === digestOf(salt, live.status ?? {});
  return isUnchanged && (generation === undefined || generation !== live.metadata.generation) ? until : undefined;
}

/** Whether a workload can be ready although its containers are about to crash. */
export function needsProof({ step, object }: PlanItem): boolean {
  const isAwaited = !isHelper(step) && step.wait !== false && !ruleFor(step, object)?.ready;
  return isAwaited && unprobedContainersOf(object).length > 0;
}

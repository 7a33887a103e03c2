import { groupBy, mapValues, valueAt } from '../../collections.js';
import { gatesOf } from '../../plan/members.js';
import { mapObjects, ownerOf, withSteps } from '../../plan/phases.js';
import type { Plan, Step } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Path, Problem } from '../../protocol/problems.js';
import { count, listSome } from '../../protocol/text.js';
import type { PlannedChange } from '../../protocol/workflows.js';
import type { Entry, ReleaseRecord, Roll, StoredPlan } from '../../release/record.js';
import { claimsToGrow } from '../model/claim-sizes.js';
import { isStatefulSet } from '../model/kinds.js';
import { claimsOfMembers, gatesScaling, hasMembers, memberNames, MOST_MEMBERS, sizesOf } from '../model/members.js';
import { isHelper, type PlanItem } from '../model/plan-index.js';
import { changesPods, containerNamesOf, replicasOf, withSpec } from '../model/pod-spec.js';
import { firstOrdinalOf, ordinalsLostBy } from '../model/stateful-sets.js';
import { mustOutlive } from './cascades.js';
import { writes, type Change } from './compare.js';
import { stepsToDecide, type Goal } from './goal.js';
import type { Entries } from './ownership.js';
import { isTargetOf } from './shared-fields.js';
import type { DryRuns, Snapshot } from './snapshot.js';

type Sizes = ReturnType<typeof sizesOf>;

/** Whether a step's objects include members that are there already, or have been. */
export function isEstablished(items: PlanItem[], { live, record }: Pick<Snapshot, 'live' | 'record'>): boolean {
  const exists = ({ key, ...item }: PlanItem): boolean =>
    hasMembers({ ...item, live: live.get(key) }) && (live.has(key) || record.objects[key]?.members !== undefined);
  return items.some(exists);
}

/** Notes how many members each workload has. A first install has all at once, and one that joins later has none yet. */
export function withMemberCounts(goal: Goal, snapshot: Snapshot, entries: Entries): Entries {
  const counted = stepsToDecide(goal)
    .filter(({ members }) => members)
    .flatMap((step) => {
      const items = goal.index.itemsOf(step);
      const isFirstInstall = !isEstablished(items, snapshot);
      return items.flatMap(({ key, object }): [string, Entry][] => {
        const [entry, known, live] = [entries[key], snapshot.record.objects[key], snapshot.live.get(key)];
        if (!entry || !hasMembers({ step, object, live })) return [];
        const had = known?.members ?? (!live && (isFirstInstall || known?.uid) ? (replicasOf(object) ?? 1) : 0);
        return [[key, { ...entry, members: Math.max(had, replicasOf(live ?? known?.successor) ?? 0) }]];
      });
    });
  return counted.length > 0 ? { ...entries, ...Object.fromEntries(counted) } : entries;
}

/** A workload may be as the Plan says while its members are not, as after a run that did not finish. */
export function withUnfinishedMembers(changes: Change[], snapshot: Snapshot): Change[] {
  const workloads = changes.filter((change) => change.live && hasMembers(change));
  const roll = workloads[0] && snapshot.record.rolls?.[workloads[0].step.name];
  const behind = workloads.filter((change) => writes(change) || outdatedPodsOf(change, snapshot).length > 0);
  const unfinished = behind.length > 0 || !roll ? behind : workloads.slice(0, 1);
  return changes.map((change) => {
    // Replicas that are not yet what the Plan says are no drift.
    const isMidway = change.action === 'none' || roll?.workloads[change.key]?.size !== undefined;
    return unfinished.includes(change) && isMidway && change.action !== 'refuse'
      ? { ...change, action: 'update', note: 'an earlier change has not reached every member', hasDrifted: undefined }
      : change;
  });
}

function outdatedPodsOf({ live }: Change, { pods }: Snapshot): string[] {
  if (!live || !isStatefulSet(live)) return [];
  const revision = valueAt(live, ['status', 'updateRevision']);
  const isOutdated = ({ metadata: { ownerReferences, labels } }: KubeObject): boolean =>
    ownerReferences?.[0]?.uid === live.metadata.uid && labels?.['controller-revision-hash'] !== revision;
  return pods.filter(isOutdated).map(({ metadata }) => metadata.name);
}

/** Says what a write does to members and to claims, and refuses what could not be done safely. */
export function refineMembers(
  change: Change,
  { goal, snapshot, entries, dryRuns }: { goal: Goal; snapshot: Snapshot; entries: Entries; dryRuns: DryRuns },
): { change: Change; problems: Problem[] } {
  const { key, live, manifest, action } = change;
  const grown = claimsToGrow(action === 'replace' ? undefined : live, manifest, snapshot.claims).map(
    ({ claim, storage }): PlannedChange => ({ action: 'update', object: labelOf(claim), note: `grows to ${storage}` }),
  );
  if (!writes(change) || !hasMembers(change))
    return { change: grown.length > 0 ? { ...change, claims: grown } : change, problems: [] };

  const sizes = sizesOf(manifest, live, entries[key]);
  if (Math.max(sizes.has, sizes.wants) > MOST_MEMBERS) return { change, problems: [] };
  const added = memberNames(manifest, sizes.has, sizes.wants);
  const leftovers = claimsOfMembers(manifest, added, snapshot.claims).filter(
    (claim) => !goal.index.items.has(keyOf(claim)),
  );
  const notes = [
    change.note,
    restartsIn(change, sizes, snapshot, dryRuns.get(key)?.result),
    listed('adds', added),
    listed('removes', memberNames(manifest, sizes.wants, sizes.has).reverse()),
  ];
  const deleted = leftovers.map((claim): PlannedChange => ({
    action: 'delete',
    object: labelOf(claim),
    note: 'left by a member that was removed',
  }));
  const claims = [...grown.filter(({ object }) => !deleted.some((each) => each.object === object)), ...deleted];
  const refusals = [
    leftoverRefusal(change, leftovers, goal, entries),
    goal.options.skipGates ? undefined : bypassRefusal(change),
  ];
  return {
    change: { ...change, note: notes.filter(Boolean).join('; ') || undefined, claims },
    problems: refusals.flatMap((message) => (message ? goal.index.problemWith(change, message) : [])),
  };
}

function listed(verb: string, names: string[]): string | undefined {
  return names.length > 0 ? `${verb} ${names.length === 1 ? 'member' : 'members'} ${listSome(names, 10)}` : undefined;
}

function restartsIn(change: Change, { has, wants }: Sizes, snapshot: Snapshot, tried?: KubeObject): string | undefined {
  const { live, manifest } = change;
  if (!live) return undefined;
  const staying = memberNames(live, 0, Math.min(has, wants, replicasOf(live) ?? 1));
  const outdated = outdatedPodsOf(change, snapshot);
  if (!changesPods(live, manifest, tried))
    return listed(
      'restarts',
      staying.filter((name) => outdated.includes(name)),
    );
  // Those that an earlier change has not reached may run just this template.
  return listed(outdated.length > 0 ? 'restarts, unless they run this version already,' : 'restarts', staying);
}

/** A system has forgotten a member that was removed, and a new one must not start on its data. */
function leftoverRefusal(
  { manifest, live }: Change,
  leftovers: KubeObject[],
  { options, release }: Goal,
  entries: Entries,
): string | undefined {
  if (leftovers.length === 0) return undefined;
  const isOurs = (claim: KubeObject): boolean => !mustOutlive(manifest, claim, { release, entries });
  if (options.alsoDelete?.includes('claims') && leftovers.every(isOurs)) return undefined;
  const { name, namespace } = manifest.metadata;
  const ways = [
    leftovers.every(isOurs) ? 'To start them empty, pass --delete claims' : "Not all are the release's to delete",
    live &&
      `To use that data, first run: kubectl scale statefulset ${name} -n ${namespace} --replicas=${replicasOf(manifest)}`,
  ];
  return `new members would start on the data of earlier ones, in ${listSome(leftovers.map(labelOf))}. ${ways.filter(Boolean).join('. ')}`;
}

function bypassRefusal({ action, live, manifest }: Change): string | undefined {
  const how =
    action === 'replace'
      ? 'replacing it'
      : live && firstOrdinalOf(live) !== firstOrdinalOf(manifest) && 'another first ordinal';
  return how ? `${how} would stop its members without their gates; to allow that, pass --skip-gates REASON` : undefined;
}

/** What is wrong with the steps that have members, whatever the run would change. */
export function memberStepProblems(goal: Goal, snapshot: Snapshot, changes: Change[], entries: Entries): Problem[] {
  const { index, isNewInput } = goal;
  const byStep = groupBy(
    changes.filter(({ step, object }) => hasMembers({ step, object })),
    ({ step }) => ownerOf(step),
  );
  const steps = stepsToDecide(goal).filter((step) => step.members && step.name === ownerOf(step) && !step.isPostponed);
  let total = 0;
  return steps.flatMap((step) => {
    const at = (message: string, ...field: Path): Problem[] => {
      const path = index.options.placeOf?.(step);
      return [path ? { path: [...path, 'members', ...field], message } : { message: `step ${step.name}: ${message}` }];
    };
    const workloads = byStep.get(step.name) ?? [];
    if (workloads.length === 0)
      return isNewInput && !step.forEach
        ? at('the step has no members: no StatefulSet, and no Deployment of one replica')
        : [];

    const sizes = workloads.map(({ key, manifest, live }) => sizesOf(manifest, live, entries[key]));
    total += sizes.reduce((sum, { has, wants }) => sum + Math.max(has, wants), 0);
    if (total > MOST_MEMBERS) return at(`a Plan may have ${MOST_MEMBERS} members, and this has at least ${total}`);

    const scaled = workloads.find(({ object }) => snapshot.autoscalers.some((each) => isTargetOf(each, object)));
    if (scaled && gatesScaling(step) && isNewInput)
      return at(
        `an autoscaler would add and remove members of ${labelOf(scaled.object)} without the gates for that; remove either`,
      );

    const containers = workloads.map(({ object }) => containerNamesOf(object));
    return gatesOf(step.members).flatMap(([name, { container }]) => {
      const lacking = containers.find((names) => container && !names.includes(container));
      return lacking && isNewInput
        ? at(`a member has no container "${container}"${suggestion(container ?? '', lacking)}`, name, 'container')
        : [];
    });
  });
}

/** A rollback to a revision from before `members` goes through the gates of the revisions that it takes back. */
export function withMembersOf(later: StoredPlan[], earlier: StoredPlan): StoredPlan {
  const lenders = new Map(
    later.flatMap((stored) =>
      stored.plan.spec.steps.flatMap(({ name, members }) => (members ? [[name, { members, stored }] as const] : [])),
    ),
  );
  const borrowers = earlier.plan.spec.steps.filter(
    (step) => lenders.has(step.name) && !step.members && !isHelper(step) && step.wait !== false,
  );
  if (borrowers.length === 0) return earlier;
  const steps = earlier.plan.spec.steps.map((step): Step =>
    borrowers.includes(step) ? { ...step, members: lenders.get(step.name)?.members, borrowsMembers: true } : step,
  );
  const secrets = new Set(
    [earlier, ...borrowers.flatMap(({ name }) => lenders.get(name)?.stored ?? [])].flatMap((each) => each.secrets),
  );
  return { ...earlier, plan: withSteps(earlier.plan, steps), secrets: [...secrets] };
}

/** Nobody is there to let an automatic rollback delete claims, so a StatefulSet keeps its size if returning would take that. */
export function withSizesKept(
  plan: Plan,
  { live, claims, entries }: Pick<Snapshot, 'live' | 'claims'> & { entries: Entries },
): { plan: Plan; warnings: Problem[] } {
  const warnings: Problem[] = [];
  const kept = (step: Step, object: KubeObject): KubeObject => {
    const present = live.get(keyOf(object));
    if (!present) return object;
    const { has, wants } = sizesOf(object, present, entries[keyOf(object)]);
    const meetsLeftovers = step.members && claimsOfMembers(object, memberNames(object, has, wants), claims).length > 0;
    if (!meetsLeftovers && ordinalsLostBy(object, present).length === 0) return object;
    warnings.push({
      message: `${labelOf(object)} keeps its ${count(has, 'replica')}, since a return to ${wants} takes --delete claims`,
    });
    return withSpec(object, { replicas: has });
  };
  const steps = plan.spec.steps.map((step) =>
    mapObjects(step, (objects) => objects.map((object) => kept(step, object))),
  );
  return { plan: warnings.length > 0 ? withSteps(plan, steps) : plan, warnings };
}

/** `sizes` says how many members each workload has now. */
export function withRoll(
  record: ReleaseRecord,
  step: string,
  roll: Roll | undefined,
  sizes: Record<string, number> = {},
): ReleaseRecord {
  const { [step]: earlier, ...others } = record.rolls ?? {};
  const objects = mapValues(record.objects, (entry, key) => (key in sizes ? { ...entry, members: sizes[key] } : entry));
  return { ...record, objects, rolls: roll ? { ...others, [step]: roll } : others };
}

/** What the steps that are midway through their members have left to do. */
export function unfinishedRolls({ rolls = {} }: ReleaseRecord): string[] {
  return Object.entries(rolls).map(
    ([step, { total, left, held }]) =>
      `step ${step} has finished ${total - left} of the ${count(total, 'member')} that it changes${held ? `; at ${held}` : ''}`,
  );
}

import { mapValues } from '../../collections.js';
import type { Step } from '../../plan/schema.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { unobserved } from '../../readiness/status.js';
import { ANNOTATIONS } from '../../release/marks.js';
import type { Roll } from '../../release/record.js';
import { Attempt } from '../actions/attempt.js';
import { compareAgain } from '../actions/compare.js';
import { WatchSet } from '../actions/watch-set.js';
import { Writer } from '../actions/write.js';
import { writes, type Change } from '../decide/compare.js';
import { isDeployment, isStatefulSet } from '../model/kinds.js';
import { hasMembers, heldFromRolling, leavingWorkloads, sizesOf } from '../model/members.js';
import type { PlanItem } from '../model/plan-index.js';
import { changesPods, replicasOf, withSpec } from '../model/pod-spec.js';
import { dryRun } from '../observe/dry-runs.js';
import { readLive } from '../observe/live.js';
import { lineupOf, selectionsOf, type Cast, type Member } from './lineup.js';

/** Reads and writes the workloads of a step's members. */
export class Workloads {
  /** What this attempt has written, by key, until the watch shows it. */
  private readonly written = new Map<string, KubeObject>();

  constructor(
    private readonly attempt: Attempt,
    private readonly step: Step,
    private readonly watches: WatchSet,
  ) {}

  /** Makes the writes that stop, add and remove no member, and says what is left to do. */
  async prepare(): Promise<Roll['workloads']> {
    const { attempt, step } = this;
    const { objects } = await attempt.readRecord();
    const changes = (await this.compare(attempt.index.itemsOf(step).filter(hasMembers))).filter(hasMembers);
    const updates = changes.filter((change) => isDeployment(change.object) && change.live && writes(change));
    const tried = await dryRun(attempt.access, updates);

    const workloads: Roll['workloads'] = {};
    const sizes = new Map<string, number>();
    const harmless = changes.filter((change) => {
      const { key, object, manifest, live } = change;
      const { has, wants } = sizesOf(manifest, live ?? objects[key]?.successor, objects[key]);
      const restarts =
        live &&
        updates.includes(change) &&
        replicasOf(live) === 1 &&
        (change.action === 'replace' || changesPods(live, manifest, tried.get(key)?.result));
      workloads[key] = {
        ...refOf(object),
        ...(has !== wants && { size: wants }),
        ...(restarts && { oldGeneration: live.metadata.generation }),
        group: [manifest, live].map((each) => each?.metadata.labels?.[step.members?.groupBy ?? '']).find(Boolean),
      };
      if (has !== wants) sizes.set(key, has);
      return writes(change) && (isStatefulSet(object) || (has === wants && !restarts));
    });
    await this.write(harmless, sizes);

    for (const [key, { apiVersion, kind, name, namespace }] of leavingWorkloads(attempt.index, step, objects))
      workloads[key] = { apiVersion, kind, name, namespace, size: 0 };
    return workloads;
  }

  /** The members as the watches show them, or nothing while those are behind. */
  lineup(roll: Pick<Roll, 'workloads'>): Member[] | undefined {
    const { workloads, pods, replicaSets } = mapValues(selectionsOf(roll), (all) =>
      all.map((each) => this.watches.followed(each)),
    );
    const cast = { workloads, pods, replicaSets };
    if (Object.values(cast).some((lists) => lists?.includes(undefined))) return undefined;
    const seen = mapValues(cast, (lists) => lists?.flatMap((list) => list ?? []) ?? []) as Record<
      keyof Cast,
      KubeObject[]
    >;

    for (const object of seen.workloads) {
      const { uid, generation = 0 } = this.written.get(keyOf(object))?.metadata ?? {};
      if (uid === object.metadata.uid && generation <= (object.metadata.generation ?? 0))
        this.written.delete(keyOf(object));
    }
    const isBehind = seen.workloads.some(
      (each) => keyOf(each) in roll.workloads && isStatefulSet(each) && unobserved(each),
    );
    return this.written.size > 0 || isBehind ? undefined : lineupOf(roll, seen);
  }

  /** Writes the Deployments of these members, which restarts or adds them. */
  async update(members: Member[]): Promise<void> {
    await this.write((await this.compare(this.itemsOf(members))).filter(writes));
  }

  async resize(member: Member, replicas: number): Promise<void> {
    const { attempt } = this;
    const items = this.itemsOf([member]);
    if (items.length > 0) return this.write(await this.compare(items), new Map([[member.key, replicas]]));
    await attempt.confirmLock();
    const patch = { metadata: { uid: member.live?.metadata.uid }, spec: { replicas } };
    this.written.set(member.key, await attempt.access.kube.patch(member.workload, 'merge', patch));
    attempt.wrote++;
  }

  /** Gives the StatefulSets their own strategy back. */
  async letGo(): Promise<void> {
    const sets = this.attempt.index.itemsOf(this.step).filter(({ object }) => isStatefulSet(object));
    await new Writer(this.attempt).write((await this.compare(sets)).filter(writes));
  }

  private itemsOf(members: Member[]): PlanItem[] {
    return members.flatMap(({ key }) => this.attempt.index.items.get(key) ?? []);
  }

  private async compare(items: PlanItem[]): Promise<Change[]> {
    const refs = items.map(({ object }) => refOf(object));
    return compareAgain(this.attempt, items, await readLive(this.attempt.access.kube, refs));
  }

  private async write(changes: Change[], sizes = new Map<string, number>()): Promise<void> {
    const amend = ({ manifest, ...change }: Change): Change => {
      const sized = sizes.has(change.key) ? withSpec(manifest, { replicas: sizes.get(change.key) }) : manifest;
      if (!isStatefulSet(sized)) return { ...change, manifest: sized };
      const held = heldFromRolling(sized);
      // Without its digest, it counts as changing until it has been let go.
      if (this.step.borrowsMembers) delete held.metadata.annotations?.[ANNOTATIONS.digest];
      return { ...change, manifest: held };
    };
    for (const [key, object] of await new Writer(this.attempt, amend).write(changes)) this.written.set(key, object);
  }
}

import { groupBy } from '../../collections.js';
import type { ApiError } from '../../kube/errors.js';
import type { Step } from '../../plan/schema.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { judge } from '../../readiness/index.js';
import type { Entry } from '../../release/record.js';
import { wasOverwritten, writes, type Change } from '../decide/compare.js';
import { observersIn } from '../decide/effects.js';
import { ActionFailure, Outdated } from '../model/errors.js';
import { rolls, stepSummary } from '../model/kinds.js';
import { hasMembers } from '../model/members.js';
import { isHelper, ruleFor } from '../model/plan-index.js';
import { isTask } from '../model/tasks.js';
import { backEndsAmong, Tier, tierAt, tiersWithin } from '../model/tiers.js';
import { notingIn, readLive } from '../observe/live.js';
import { sizeOf, type Action, type Attempt } from './attempt.js';
import { compareAgain, overwritten } from './compare.js';
import { recordCompletions, startTtl } from './completions.js';
import { deleteUnplanned } from './delete-objects.js';
import { waitForOthers, waitUntilReady, type WaitTarget } from './wait.js';
import { Writer } from './write.js';

/** A back end that needs its own webhook or APIService to become ready gets it after this long. */
const BACK_END_PATIENCE_MS = 30_000;

/** Brings a step's objects to what the Plan says, and waits until they are ready. */
export const apply: Action = {
  activity: 'wait',
  neededBy({ step }) {
    const what = `${step.name}: ${stepSummary(step)}`;
    // The UI's timeline shows a local activity's name and not its summary, so the step is in the name.
    const [activity, verb] = isHelper(step) ? ['createHelper', 'Create helper'] : ['apply', 'Apply'];
    return {
      summary: `Wait for ${what}`,
      firstTry: { activity: `${activity} ${step.name}`, summary: `${verb} ${what}`, ...sizeOf(step) },
    };
  },
  async run(attempt) {
    // A run of 0.2.0 goes on to the hooks that it first saw, after a rendering that may have had others.
    const step = attempt.index.steps.get(attempt.input.step);
    if (step) await applyStep(attempt, step);
  },
};

/** With `isAhead`, it writes only what comes ahead of the step's members, and waits for none of it. */
export async function applyStep(attempt: Attempt, step: Step, { isAhead = false } = {}): Promise<void> {
  if (step.waitFor && !attempt.applied) await waitForOthers(attempt, step);
  const written = new Set<string>();
  for (let round = 0; ; round++) {
    try {
      return await new ApplyPass(attempt, step, written).complete(isAhead);
    } catch (error) {
      if (!(error instanceof Outdated)) throw error;
      await attempt.pause(round, { object: error.message, cause: 'it keeps changing' });
    }
  }
}

/** One reading of a step's objects, and the writes and waits that follow from it. */
class ApplyPass {
  /** Each object as it was read, or as our write returned it. Jobs that are done are left out. */
  private readonly current = new Map<string, KubeObject>();

  constructor(
    private readonly attempt: Attempt,
    private readonly step: Step,
    /** The keys of the objects that this attempt has written, in any pass. */
    private readonly written: Set<string>,
  ) {}

  async complete(isAhead: boolean): Promise<void> {
    const { attempt, step } = this;
    const unreadable = new Map<string, ApiError>();
    const live = await readLive(attempt.access.kube, step.objects.map(refOf), { onUnreadable: notingIn(unreadable) });
    const readable = attempt.index
      .itemsOf(step)
      .filter((item) => !unreadable.has(item.key) && !(isAhead && hasMembers({ ...item, live: live.get(item.key) })));
    const changes = await compareAgain(attempt, readable, live);
    this.checkWhatWasApplied(changes);
    for (const { key, live, action } of changes) if (live && action === 'none') this.current.set(key, live);

    const tierOf = tiersWithin(step.objects);
    const tiers = [...groupBy(changes, ({ object }) => tierOf(object))].sort(([a], [b]) => a - b);
    for (const [tier, group] of tiers) await this.applyTier(tier, group);
    // The step's other objects may be what mends the webhook or APIService, so they have been written first.
    for (const error of unreadable.values()) throw error;
    attempt.applied = true;
    if (isAhead) return;

    await startTtl(
      attempt,
      changes.flatMap(({ action, live }) => (action === 'done' && live ? [live] : [])),
    );
    if (step.wait === false)
      await recordCompletions(
        attempt,
        [...this.current.values()].filter((object) => isTask({ step, object })),
      );
    else {
      await this.addWatchers();
      await this.waitFor([...this.current.keys()]);
    }
  }

  /** A workload is not rolled out until a canary analysis that it has set off has ended, whichever step has that. */
  private async addWatchers(): Promise<void> {
    const { index, access } = this.attempt;
    const workloads = index.itemsOf(this.step).filter(({ object }) => rolls(object));
    const watchers = workloads.flatMap(({ key }) => observersIn(index).watchers.get(key) ?? []);
    if (watchers.length === 0) return;
    const { objects } = await this.attempt.readRecord();
    const refs = watchers
      .filter(({ key }) => objects[key]?.oldStatus && !this.current.has(key))
      .map(({ object }) => refOf(object));
    for (const [key, live] of await readLive(access.kube, refs)) this.current.set(key, live);
  }

  /** A deleted object is made again. A changed one is not: whoever changed it may be undoing the deploy on purpose. */
  private checkWhatWasApplied(changes: Change[]): void {
    // Members that exist have been written by their own action, through their gates.
    const isApplied = (change: Change): boolean =>
      this.attempt.applied || this.written.has(change.key) || (change.live !== undefined && hasMembers(change));
    for (const change of changes.filter(isApplied)) {
      const object = labelOf(change.object);
      if (wasOverwritten(change) && this.step.wait !== false) throw overwritten(change);
      if (change.action !== 'create') continue;
      if (isTask(change)) throw new ActionFailure({ object, cause: 'it was deleted before it completed' });
      this.attempt.warn(`${object} was deleted during its wait, and is made again`);
    }
  }

  private async applyTier(tier: Tier, changes: Change[]): Promise<void> {
    const { attempt, step } = this;
    const pending = changes.filter(writes);
    if (pending.length > 0) {
      const makesWay = ({ makesWayFor, order }: Entry): boolean => makesWayFor === step.name && tierAt(order) === tier;
      await deleteUnplanned(attempt, await attempt.readRecord({ isFresh: false }), makesWay);
    }
    if (tier === Tier.Extensions && pending.length > 0 && step.wait !== false) await this.waitForBackEnds();

    // Only workloads that are serving go in batches. One that is down already may be what the update is to mend.
    const serving = pending.filter(({ live }) => step.rollout && live && rolls(live) && this.isReady(live));
    await this.write(pending.filter((change) => !serving.includes(change)));
    while (step.rollout && serving.length > 0) {
      await this.waitFor(changes.filter(({ object }) => rolls(object)).map(({ key }) => key));
      await this.write(serving.splice(0, step.rollout.batchSize));
    }
    if (tier === Tier.Definitions) await this.waitFor(changes.map(({ key }) => key));
  }

  private isReady(workload: KubeObject): boolean {
    return judge(workload, ruleFor(this.step, workload)).state === 'ready';
  }

  private async write(changes: Change[]): Promise<void> {
    for (const [key, object] of await new Writer(this.attempt).write(changes)) {
      this.current.set(key, object);
      this.written.add(key);
    }
  }

  private async waitForBackEnds(): Promise<void> {
    const backEnds = this.targets(backEndsAmong(this.step.objects).map(keyOf));
    const since = Math.max(...backEnds.map(({ latest }) => Date.parse(latest?.metadata.creationTimestamp ?? '')));
    await waitUntilReady(this.attempt, this.step, backEnds, since + BACK_END_PATIENCE_MS);
  }

  private waitFor(keys: string[]): Promise<void> {
    return waitUntilReady(this.attempt, this.step, this.targets(keys));
  }

  private targets(keys: string[]): WaitTarget[] {
    return keys
      .flatMap((key) => this.current.get(key) ?? [])
      .map((latest) => ({
        ref: refOf(latest),
        latest,
        rule: ruleFor(this.step, latest),
        isTask: isTask({ step: this.step, object: latest }),
      }));
  }
}

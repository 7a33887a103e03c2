import { isSecret } from '../../plan/late-values.js';
import type { ReadinessRule, Step } from '../../plan/schema.js';
import { groupKindOf, isBuiltIn, labelOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_GRACE } from '../../protocol/workflows.js';
import { isPastDeadline, isTakenOnTrust, judge, type Verdict } from '../../readiness/index.js';
import { tellsGeneration } from '../../readiness/status.js';
import type { ReleaseRecord } from '../../release/record.js';
import { awaitsReactionUntil } from '../decide/effects.js';
import { ActionFailure, Outdated } from '../model/errors.js';
import { summaryOf } from '../model/kinds.js';
import { configOf } from '../model/pod-spec.js';
import { RelatedReader } from '../observe/live.js';
import type { Action, Attempt } from './attempt.js';
import { recordCompletions } from './completions.js';
import { explain } from './explain.js';
import { PodMonitor, StuckPodDeleter } from './pod-monitor.js';
import { WatchSet } from './watch-set.js';

export interface WaitTarget {
  ref: ObjectRef;
  rule?: ReadinessRule;
  /** Set for our own objects: the newest version that was written or seen. Nothing older is judged. */
  latest?: KubeObject;
  /** Its completion is recorded. */
  isTask?: boolean;
}

interface Observation extends Verdict {
  target: WaitTarget;
  live?: KubeObject;
}

const TICK_MS = 500;
/** Most waits end sooner, and need no watch on pods. */
const LOOK_AT_PODS_AFTER_MS = 500;
const MOST_DIAGNOSED = 25;

/** What a step waits for holds back its hooks too, and what its chart looks up. */
export const awaitOthers: Action = {
  activity: 'waitForOthers',
  moment: 'start',
  neededBy: ({ step }) => step.waitFor && { summary: `Wait before ${step.name}: ${summaryOf(step.waitFor)}` },
  run: (attempt) => waitForOthers(attempt, attempt.step),
};

export function waitForOthers(attempt: Attempt, step: Step): Promise<void> {
  const namespace = step.namespace ?? attempt.access.release.namespace;
  const targets = (step.waitFor ?? []).map(({ ready, ...ref }) => ({ ref: { namespace, ...ref }, rule: { ready } }));
  return waitUntilReady(attempt, step, targets);
}

/** Returns when all are ready at the same moment, or at the time `until`. */
export async function waitUntilReady(
  attempt: Attempt,
  step: Step,
  targets: WaitTarget[],
  until = Infinity,
): Promise<void> {
  const watches = new WatchSet(attempt.access);
  try {
    await new Wait(attempt, step, watches).forAll(targets, until);
  } finally {
    watches.close();
  }
}

class Wait {
  private readonly related: RelatedReader;
  private readonly pods: PodMonitor;
  private readonly startedAt = Date.now();
  private readonly stuckPods: StuckPodDeleter;
  private record?: Promise<ReleaseRecord>;
  private readonly askedAt = new Map<WaitTarget, number>();

  constructor(
    private readonly attempt: Attempt,
    step: Step,
    private readonly watches: WatchSet,
  ) {
    this.related = new RelatedReader(attempt.access.worker);
    this.stuckPods = new StuckPodDeleter(attempt, watches);
    this.pods = new PodMonitor(watches, toMilliseconds(step.grace ?? DEFAULT_GRACE));
  }

  async forAll(all: WaitTarget[], until: number): Promise<void> {
    const { attempt } = this;
    // Most objects are ready as they are written, and need no watch.
    let observations = await Promise.all(all.map((target) => this.observe(target, target.latest)));
    let targets = observations.filter(({ state }) => state !== 'ready').map(({ target }) => target);
    for (;;) {
      const completed = observations.filter(({ state, target }) => state === 'ready' && target.isTask);
      await recordCompletions(
        attempt,
        completed.flatMap(({ live }) => live ?? []),
      );
      targets = targets.filter((target) => !completed.some((each) => each.target === target));

      const failed = observations.find(({ state }) => state === 'failed');
      if (failed) throw new ActionFailure(await explain(attempt, failed.target.ref, failed.live, failed.message));
      const waiting = observations.filter(({ state }) => state === 'waiting');
      if (waiting.length === 0 || Date.now() >= until) return;
      for (const { target } of waiting) this.watchOn(target);
      await this.report(waiting, all.length);

      await this.watches.nextChange(Math.min(TICK_MS, attempt.patienceMs));
      // Each round judges every target, so a large step lets changes gather between rounds.
      if (targets.length > 20) await attempt.access.sleep(targets.length / 10);
      observations = await Promise.all(targets.map((target) => this.look(target)));
    }
  }

  /** Says why the wait goes on, and ends it if a pod has failed for good or the attempt's time is up. */
  private async report(waiting: Observation[], total: number): Promise<void> {
    const { attempt } = this;
    const diagnosed = Date.now() - this.startedAt < LOOK_AT_PODS_AFTER_MS ? [] : waiting.slice(0, MOST_DIAGNOSED);
    const findings = diagnosed.map((observation) => ({
      observation,
      finding: observation.target.latest && observation.live && this.pods.on(observation.live),
    }));
    const worst = findings.find(({ finding }) => finding?.isFinal) ?? findings.find(({ finding }) => finding);
    const observation = worst?.observation ?? waiting[0];
    if (!observation) return;
    const { target, live, message } = observation;
    if (worst?.finding?.isFinal)
      throw new ActionFailure(await explain(attempt, target.ref, live, message, worst.finding.trouble));

    // A pod's trouble may quote a probe's output.
    if (worst && live) await attempt.masks(configOf(live).filter(isSecret));
    const ours = diagnosed.flatMap((each) => (each.target.latest && each.live ? [each.live] : []));
    const advice = (await Promise.all(ours.map((each) => this.stuckPods.unblock(each)))).find(Boolean);
    const others = waiting.length > 1 ? ` (${waiting.length} of ${total} objects are not ready)` : '';
    const isLast = attempt.input.isLastLook && attempt.patienceMs <= 0;
    const why = worst?.finding?.trouble.message ?? (live && ours.includes(live) && this.pods.delayIn(live));
    const detail = isLast
      ? await explain(attempt, target.ref, live, message)
      : { object: labelOf(target.ref), cause: [message, why].filter(Boolean).join('; ') };
    const cause = `${detail.cause}${others}${advice ? `; ${advice}` : ''}`;
    attempt.isTiming = this.pods.isTiming;
    await attempt.stillWaiting({ ...detail, cause }, `${target.ref.kind} ${target.ref.name}: ${cause}`);
  }

  private watchOn({ ref, latest }: WaitTarget): ReturnType<WatchSet['ours']> {
    return latest ? this.watches.ours(ref) : this.watches.named(ref);
  }

  private async look(target: WaitTarget): Promise<Observation> {
    const { watch, seen } = this.watchOn(target);
    const { latest } = target;
    if (latest && seen && isAtLeast(seen, latest)) target.latest = seen;
    else if (latest && watch.synced) await this.askDirectly(target, latest);
    // Someone else has changed its spec, or begun to delete it.
    const isAsKnown = (field: 'generation' | 'deletionTimestamp'): boolean =>
      target.latest?.metadata[field] === latest?.metadata[field];
    if (!isAsKnown('deletionTimestamp') || (!isAsKnown('generation') && !target.isTask))
      throw new Outdated(labelOf(target.ref));
    const observation = await this.observe(target, latest ? target.latest : seen);
    if (observation.state !== 'waiting' || !watch.error) return observation;
    return { ...observation, message: messageOf(watch.error) };
  }

  /** The watch may lag behind our write, or the object may be gone. Only the server can say which. */
  private async askDirectly(target: WaitTarget, latest: KubeObject): Promise<void> {
    if (Date.now() - (this.askedAt.get(target) ?? this.startedAt) < TICK_MS) return;
    this.askedAt.set(target, Date.now());
    const live = await this.attempt.access.kube.get(target.ref);
    if (live?.metadata.uid !== latest.metadata.uid) throw new Outdated(labelOf(target.ref));
    target.latest = live;
  }

  /** Whether a custom resource's status is from before the change, and its controller still has time to renew it. */
  private async awaitsReaction(live: KubeObject): Promise<boolean> {
    if (isBuiltIn(live.apiVersion) || !live.status || tellsGeneration(live)) return false;
    const until = awaitsReactionUntil(await (this.record ??= this.attempt.readRecord()), live);
    if (until === undefined || Date.now() < until) return until !== undefined;
    this.attempt.warn(
      `${labelOf(live)}: its controller has given no sign that it has seen the change, so its earlier status counts`,
    );
    return false;
  }

  private async observe(target: WaitTarget, live: KubeObject | undefined): Promise<Observation> {
    if (!live) return { target, state: 'waiting', message: 'does not exist yet' };
    const verdict = judge(live, target.rule, await this.related.read(live));
    if (target.latest && verdict.state !== 'waiting' && !isTakenOnTrust(verdict) && (await this.awaitsReaction(live)))
      return { target, live, state: 'waiting', message: 'its controller has not yet reacted to the change' };
    if (isTakenOnTrust(verdict) && !target.rule)
      this.attempt.warn(
        `no rule knows when a ${groupKindOf(live)} is ready, so it was taken on trust; "readiness" can give one`,
      );
    if (isPastDeadline(verdict) && this.pods.isInGraceAfterDeadline(live))
      return { target, live, ...verdict, state: 'waiting' };
    // Someone else's object may be mended by its owner.
    return { target, live, ...verdict, ...(!target.latest && verdict.state === 'failed' && { state: 'waiting' }) };
  }
}

function isAtLeast({ metadata: seen }: KubeObject, { metadata: latest }: KubeObject): boolean {
  const isOlder =
    (seen.generation ?? 0) < (latest.generation ?? 0) || Number(seen.resourceVersion) < Number(latest.resourceVersion);
  return seen.uid === latest.uid && !isOlder;
}

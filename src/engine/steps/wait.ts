import type { Step } from '../../plan/schema.js';
import { labelOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { toMilliseconds } from '../../protocol/text.js';
import { isPastDeadline, needsRestart, type Verdict } from '../../readiness/index.js';
import { remembered } from '../batches.js';
import { Failure, Outdated, StillWaiting } from '../errors.js';
import { isJob } from '../kinds.js';
import type { Mask } from '../mask.js';
import type { Run } from '../run.js';
import { Judge, type Rule } from '../verdicts.js';
import { recordCompletions } from './completions.js';
import { explain, maskFor } from './explain.js';
import { Follower } from './follower.js';
import { Lookout } from './lookout.js';

export interface Target {
  ref: ObjectRef;
  rule?: Rule;
  /** For our own objects: as they were written or read. Nothing older is judged. */
  floor?: KubeObject;
}

interface Sighting extends Verdict {
  target: Target;
  live?: KubeObject;
}

const DEFAULT_GRACE = '1m';
const TICK_MS = 500;
/** Most waits end sooner, and need no watch on pods. */
const LOOK_AT_PODS_AFTER_MS = 500;
const MOST_DIAGNOSED = 25;

export function waitForOthers(run: Run, step: Step): Promise<void> {
  const namespace = step.namespace ?? run.session.release.namespace;
  const targets = (step.waitFor ?? []).map(({ ready, ...ref }) => ({ ref: { namespace, ...ref }, rule: { ready } }));
  return waitUntilReady(run, step, targets);
}

/** Returns when all are ready at the same moment, or at the time `until`. */
export async function waitUntilReady(run: Run, step: Step, targets: Target[], until = Infinity): Promise<void> {
  const follower = new Follower(run.session);
  try {
    await new Wait(run, step, follower).forAll(targets, until);
  } finally {
    follower.close();
  }
}

class Wait {
  private readonly judge: Judge;
  private readonly lookout: Lookout;
  private readonly startedAt = Date.now();
  private readonly masks = new Map<Target, Promise<Mask>>();
  private readonly askedAt = new Map<Target, number>();

  constructor(
    private readonly run: Run,
    step: Step,
    private readonly follower: Follower,
  ) {
    this.judge = new Judge(run.session);
    this.lookout = new Lookout(follower, toMilliseconds(step.grace ?? DEFAULT_GRACE));
  }

  async forAll(all: Target[], until: number): Promise<void> {
    const { run } = this;
    // Most objects are ready as they are written, and need no watch.
    let sightings = await Promise.all(all.map((target) => this.sighting(target, target.floor)));
    let targets = sightings.filter(({ state }) => state !== 'ready').map(({ target }) => target);
    for (;;) {
      const completed = sightings.filter(({ state, target }) => state === 'ready' && target.floor && isJob(target.ref));
      await recordCompletions(
        run,
        completed.flatMap(({ live }) => live ?? []),
      );
      targets = targets.filter((target) => !completed.some((each) => each.target === target));

      const failed = sightings.find(({ state }) => state === 'failed');
      if (failed) throw new Failure(await explain(run, failed.target.ref, failed.live, failed.message));
      const waiting = sightings.filter(({ state }) => state === 'waiting');
      if (waiting.length === 0 || Date.now() >= until) return;
      for (const { target } of waiting) this.watchOn(target);
      await this.account(waiting, all.length);

      await this.follower.news(Math.min(TICK_MS, run.patienceMs));
      // Each round judges every target, so a large step takes its news in bundles.
      if (targets.length > 20) await run.session.sleep(targets.length / 10);
      sightings = await Promise.all(targets.map((target) => this.look(target)));
    }
  }

  /** Says why the wait goes on, and ends it if a pod is past hope or patience has run out. */
  private async account(waiting: Sighting[], total: number): Promise<void> {
    const { run } = this;
    const diagnosed = Date.now() - this.startedAt < LOOK_AT_PODS_AFTER_MS ? [] : waiting.slice(0, MOST_DIAGNOSED);
    const findings = diagnosed.map((sighting) => ({
      sighting,
      finding: sighting.target.floor && sighting.live && this.lookout.on(sighting.live),
    }));
    const worst = findings.find(({ finding }) => finding?.isFinal) ?? findings.find(({ finding }) => finding);
    const sighting = worst?.sighting ?? waiting[0];
    if (!sighting) return;
    const { target, live, message } = sighting;
    if (worst?.finding?.isFinal)
      throw new Failure(await explain(run, target.ref, live, message, worst.finding.trouble));

    // A pod's trouble may quote a probe's output.
    const mask = worst ? await remembered(this.masks, target, () => maskFor(run, live)) : run.index.mask;
    const cause = mask([message, worst?.finding?.trouble.message].filter(Boolean).join('; '));
    const others = waiting.length > 1 ? ` (${waiting.length} of ${total} objects are not ready)` : '';
    run.session.call.report?.(`${target.ref.kind} ${target.ref.name}: ${cause}${others}`);
    if (run.patienceMs > 0) return;
    const detail = run.task.isLastLook
      ? await explain(run, target.ref, live, message)
      : { object: labelOf(target.ref), cause };
    throw new StillWaiting({ ...detail, cause: detail.cause + others });
  }

  private watchOn({ ref, floor }: Target): ReturnType<Follower['ours']> {
    return floor ? this.follower.ours(ref) : this.follower.named(ref);
  }

  private async look(target: Target): Promise<Sighting> {
    const { watch, seen } = this.watchOn(target);
    const { floor } = target;
    if (floor && seen && isAtLeast(seen, floor)) target.floor = seen;
    else if (floor && watch.synced) await this.askDirectly(target, floor);
    if (target.floor?.metadata.deletionTimestamp && floor && !floor.metadata.deletionTimestamp) throw new Outdated();
    const sighting = await this.sighting(target, floor ? target.floor : seen);
    if (sighting.state !== 'waiting' || !watch.error) return sighting;
    return { ...sighting, message: messageOf(watch.error) };
  }

  /** The watch may lag behind our write, or the object may be gone. Only the server can say which. */
  private async askDirectly(target: Target, floor: KubeObject): Promise<void> {
    if (Date.now() - (this.askedAt.get(target) ?? this.startedAt) < TICK_MS) return;
    this.askedAt.set(target, Date.now());
    const live = await this.run.session.kube.get(target.ref);
    if (live?.metadata.uid !== floor.metadata.uid) throw new Outdated();
    target.floor = live;
  }

  private async sighting(target: Target, live: KubeObject | undefined): Promise<Sighting> {
    if (!live) return { target, state: 'waiting', message: 'does not exist yet' };
    const verdict = await this.judge.verdictOn(live, target.rule);
    if (target.floor && needsRestart(verdict))
      this.run.session.warn({ message: `${labelOf(live)}: ${verdict.message}` });
    if (isPastDeadline(verdict) && this.lookout.bearsDeadlineOf(live))
      return { target, live, ...verdict, state: 'waiting' };
    // Someone else's object may be mended by its owner.
    return { target, live, ...verdict, ...(!target.floor && verdict.state === 'failed' && { state: 'waiting' }) };
  }
}

function isAtLeast({ metadata: seen }: KubeObject, { metadata: floor }: KubeObject): boolean {
  const isOlder =
    (seen.generation ?? 0) < (floor.generation ?? 0) || Number(seen.resourceVersion) < Number(floor.resourceVersion);
  return seen.uid === floor.uid && !isOlder;
}

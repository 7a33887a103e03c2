import type { Step } from '../../plan/schema.js';
import { lateValuesOf } from '../../plan/late-values.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { groupBy, mapConcurrently } from '../batches.js';
import { removeLeaving } from '../closing/prune.js';
import { Comparer, writes, type Change } from '../compare/comparer.js';
import type { Scene } from '../compare/scene.js';
import { Failure, Outdated } from '../errors.js';
import { isJob, rolls } from '../kinds.js';
import { readLive } from '../live.js';
import { backEndsAmong, Phase, phasesWithin } from '../phases.js';
import { configOf } from '../pod-spec.js';
import type { Run } from '../run.js';
import { Judge, ruleFor } from '../verdicts.js';
import { recordCompletions } from './completions.js';
import { waitForOthers, waitUntilReady, type Target } from './wait.js';
import { Writer } from './write.js';

/** A back end that needs its own webhook or APIService to become ready gets it after this long. */
const BACK_END_PATIENCE_MS = 30_000;

/** Brings a step's objects to what the Plan says, and waits until they are ready. Safe to repeat at any point. */
export async function advance(run: Run, step: Step): Promise<void> {
  if (step.waitFor && !run.applied) await waitForOthers(run, step);
  for (;;) {
    try {
      return await new Pass(run, step).complete();
    } catch (error) {
      if (!(error instanceof Outdated)) throw error;
    }
  }
}

/** One reading of the step's objects, and all that follows from it. */
class Pass {
  /** Each object as it was read, or as our write returned it. Jobs that are done are left out. */
  private readonly current = new Map<string, KubeObject>();

  constructor(
    private readonly run: Run,
    private readonly step: Step,
  ) {}

  async complete(): Promise<void> {
    const { run, step } = this;
    const items = run.index.itemsOf(step);
    // Objects first: if a Job is gone because its TTL passed, the record read afterwards says that it ran.
    const live = await readLive(run.session.kube, step.objects.map(refOf));
    const scene = await run.scene({ isFresh: this.dependsOnProgress() });
    const comparer = new Comparer(scene);
    const changes = await mapConcurrently(items, (item) => comparer.compare(item, live.get(item.key)));
    const lostJob = run.applied && changes.find(({ action, object }) => action === 'create' && isJob(object));
    if (lostJob) throw new Failure({ object: labelOf(lostJob.object), cause: 'it was deleted before it completed' });
    for (const { key, live, action } of changes) if (live && action === 'none') this.current.set(key, live);

    const writer = new Writer(run, comparer);
    const phaseOf = phasesWithin(step.objects);
    const phases = [...groupBy(changes, ({ object }) => phaseOf(object))].sort(([a], [b]) => a - b);
    for (const [phase, group] of phases) await this.applyPhase(phase, group, writer, scene);
    run.applied = true;

    const ranBefore = changes.flatMap(({ action, live }) => (action === 'done' && live ? [live] : []));
    await recordCompletions(run, ranBefore, scene.record);
    if (step.wait === false) await recordCompletions(run, [...this.current.values()].filter(isJob));
    else await this.waitFor([...this.current.keys()]);
  }

  private async applyPhase(phase: Phase, changes: Change[], writer: Writer, scene: Scene): Promise<void> {
    const { run, step } = this;
    const pending = changes.filter(writes);
    const write = async (batch: Change[]): Promise<void> => {
      for (const [key, written] of await writer.write(batch)) this.current.set(key, written);
    };
    if (phase === Phase.Workloads && pending.length > 0)
      await removeLeaving(run, scene, ({ makesWayFor }) => makesWayFor === step.name);
    if (phase === Phase.Extensions && pending.length > 0 && step.wait !== false) await this.waitForBackEnds();

    const serving = step.rollout ? await this.serving(pending) : [];
    await write(pending.filter((change) => !serving.includes(change)));
    while (step.rollout && serving.length > 0) {
      await this.waitFor(changes.filter(({ object }) => rolls(object)).map(({ key }) => key));
      await write(serving.splice(0, step.rollout.batchSize));
    }
    if (phase === Phase.Definitions) await this.waitFor(changes.map(({ key }) => key));
  }

  /** The workloads that an update would take down. One that is down already may be what the update is to mend. */
  private async serving(changes: Change[]): Promise<Change[]> {
    const judge = new Judge(this.run.session);
    const verdicts = await Promise.all(
      changes.map(
        async ({ live }) =>
          live && rolls(live) && (await judge.verdictOn(live, ruleFor(this.step, live))).state === 'ready',
      ),
    );
    return changes.filter((_, index) => verdicts[index]);
  }

  private async waitForBackEnds(): Promise<void> {
    const backEnds = this.targets(backEndsAmong(this.step.objects).map(keyOf));
    const since = Math.max(...backEnds.map(({ floor }) => Date.parse(floor?.metadata.creationTimestamp ?? '')));
    await waitUntilReady(this.run, this.step, backEnds, since + BACK_END_PATIENCE_MS);
  }

  private waitFor(keys: string[]): Promise<void> {
    return waitUntilReady(this.run, this.step, this.targets(keys));
  }

  private targets(keys: string[]): Target[] {
    return keys
      .flatMap((key) => this.current.get(key) ?? [])
      .map((floor) => ({ ref: refOf(floor), floor, rule: ruleFor(this.step, floor) }));
  }

  /** Whether the step's manifests or decisions rest on what earlier steps have put on record. */
  private dependsOnProgress(): boolean {
    const { items } = this.run.index;
    const isLate = (object?: KubeObject): boolean => object !== undefined && lateValuesOf(object).length > 0;
    return this.step.objects.some(
      (object) =>
        isJob(object) || isLate(object) || configOf(object).some((ref) => isLate(items.get(keyOf(ref))?.object)),
    );
  }
}

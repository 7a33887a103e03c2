import { inDependencyOrder } from '../../plan/graph.js';
import type { Step } from '../../plan/schema.js';
import { suggestion } from '../../plan/suggest.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { hasPods } from '../../readiness/index.js';
import { mapConcurrently } from '../batches.js';
import { Comparer, writes } from '../compare/comparer.js';
import { outcomeOf, ttlOf } from '../compare/jobs.js';
import type { Scene } from '../compare/scene.js';
import type { Order } from '../contract.js';
import { Failure } from '../errors.js';
import { isJob } from '../kinds.js';
import type { Live } from '../live.js';
import { isHelper } from '../plan-index.js';
import { Judge, ruleFor } from '../verdicts.js';
import { jobsOf, rearm } from './job-marks.js';
import type { Tried } from './preflight.js';

export interface StepWork {
  step: Step;
  changes: Tried[];
  mustCapture: boolean;
  /** Whether objects that it held are to be pruned. */
  loses: boolean;
  /** Whether the step runs at all. */
  isActive: boolean;
}

/** Finds out which steps have something to do. */
export class Work {
  readonly steps: StepWork[];
  readonly problems: Problem[] = [];
  private readonly comparer: Comparer;

  constructor(
    private readonly scene: Scene,
    private readonly live: Live,
    private readonly order: Order,
  ) {
    this.comparer = new Comparer(scene);
    this.steps = inDependencyOrder([...scene.index.steps.values()]).map((step) => {
      const mustCapture = step.capture !== undefined && !scene.captures[step.name];
      return { step, changes: [], mustCapture, loses: false, isActive: false };
    });
  }

  /** Returns whether the Plan differs from the cluster. */
  async compare(): Promise<boolean> {
    const { steps } = this.scene.index;
    for (const name of this.order.options.rerun ?? []) {
      const step = steps.get(name);
      // One that is still running is what an interrupted rerun has left, and is waited for.
      if (step) this.rearm(step, (job) => !job || outcomeOf(job) !== undefined);
      else
        this.problems.push({
          message: `cannot rerun "${name}": no step has that name${suggestion(name, steps.keys())}`,
        });
    }
    await this.compareAll(this.steps);
    return this.steps.some((work) => this.differs(work) || this.order.options.rerun?.includes(work.step.name));
  }

  /** `proceeds` is false for a repeat, in which only what is not ready is waited for. */
  async activate(proceeds: boolean, losing: Set<string>): Promise<void> {
    const changed = new Set(
      this.steps.filter((work) => !isHelper(work.step) && this.differs(work)).map(({ step }) => step.name),
    );
    const isTriggered = ({ step }: StepWork): boolean => {
      if (step.onDestroy || step.run === 'always') return this.order.verb !== 'rollback';
      return (
        step.run === 'onChange' && [step.name, ...this.scene.index.upstreamOf(step)].some((name) => changed.has(name))
      );
    };
    const triggered = proceeds ? this.steps.filter(isTriggered) : [];
    for (const { step } of triggered) this.rearm(step);
    await this.compareAll(triggered);

    const judge = new Judge(this.scene.session);
    const needed = new Set<string>();
    const hasDependants = new Set(this.steps.flatMap(({ step }) => step.needs));
    for (const work of this.steps.toReversed()) {
      const { step, changes, mustCapture } = work;
      if (step.objects.length === 0 && !step.forEach) {
        work.isActive = proceeds && (needed.has(step.name) || !hasDependants.has(step.name) || step.run === 'always');
      } else if (isHelper(step)) {
        work.isActive = proceeds && (step.capture ? mustCapture : !onlyRanJobs(changes));
      } else {
        const due = proceeds ? changes : changes.filter(({ object }) => !isOccasional(step, object));
        work.isActive = mustCapture || !(await isSettled(step, due, judge));
      }
      work.loses = losing.has(step.name) && !isHelper(step);
      if (work.loses && step.approval) work.isActive = true;
      if (needed.has(step.name) || work.loses || (work.isActive && changes.some(writes)))
        for (const need of step.needs) needed.add(need);
    }
  }

  /** A helper is there for the others' sake, so only a Job of its own that is due makes a difference. */
  private differs({ step, changes, mustCapture }: StepWork): boolean {
    const counts = ({ object }: Tried): boolean => !isOccasional(step, object) && (!isHelper(step) || isJob(object));
    return mustCapture || changes.some((change) => writes(change) && counts(change));
  }

  private rearm(step: Step, isChosen: (job?: KubeObject) => boolean = () => true): void {
    for (const { key } of jobsOf(this.scene, step)) {
      if (isChosen(this.live.get(key))) rearm(this.scene.record.jobs[key], this.live.get(key));
    }
  }

  private async compareAll(steps: StepWork[]): Promise<void> {
    const { index } = this.scene;
    const tasks = steps.flatMap((work) => index.itemsOf(work.step).map((item) => ({ work, item })));
    const changes = await mapConcurrently(tasks, ({ item }) =>
      this.comparer.compare(item, this.live.get(item.key)).catch((error: unknown) => {
        if (!(error instanceof Failure)) throw error;
        const problem = index.problemWith(item, error.detail.cause);
        if (!this.problems.some(({ message }) => message === problem.message)) this.problems.push(problem);
      }),
    );
    for (const work of steps) work.changes = [];
    tasks.forEach(({ work }, at) => changes[at] && work.changes.push(changes[at]));
  }
}

/** What is applied whenever anything else is, and is never a reason to deploy: `always` Jobs, and a chart's hooks. */
export function isOccasional({ run }: Step, object: KubeObject): boolean {
  return run === 'always' && (isJob(object) || object.metadata.annotations?.['helm.sh/hook'] !== undefined);
}

function onlyRanJobs(changes: Tried[]): boolean {
  const running = changes.filter(({ object }) => hasPods(object));
  return running.length > 0 && running.every(({ action }) => action === 'done');
}

async function isSettled(step: Step, changes: Tried[], judge: Judge): Promise<boolean> {
  for (const { action, object, live } of changes) {
    if (action === 'done' && (!live || ttlOf(object) === undefined || ttlOf(live) !== undefined)) continue;
    // A Job is not settled until its completion is on record.
    if (action !== 'none' || !live || isJob(object)) return false;
    if (step.wait !== false && (await judge.verdictOn(live, ruleFor(step, live))).state !== 'ready') return false;
  }
  return true;
}

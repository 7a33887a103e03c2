import { once, setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { ApiError, isTransient } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { Blueprint } from '../plan/blueprint.js';
import { StepFailed, Superseded, type RunRef } from '../protocol/failures.js';
import { InvalidInput } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import type { PlannedStep } from '../protocol/workflows.js';
import { close } from './closing/close.js';
import { removeHelpers } from './closing/helpers.js';
import { readOutputs } from './closing/outputs.js';
import { disown, removeLeaving } from './closing/prune.js';
import { remove } from './closing/remove.js';
import { leavingEntries } from './compare/ownership.js';
import type { Attempt, Call, Ending, Opening, Order, RunLookup, Task, Ticket } from './contract.js';
import { Failure, StillWaiting } from './errors.js';
import { Keeper } from './keeper.js';
import { isAutoscaler, scales } from './kinds.js';
import { checkCluster } from './cluster.js';
import { emptyPlan } from './opening/goal.js';
import { open, openRepeat } from './opening/open.js';
import { located, unwrap } from './opening/order.js';
import { openingOf } from './opening/outline.js';
import { detailedSteps, plannedSteps } from './opening/preview.js';
import { survey } from './opening/survey.js';
import { isHelper, PlanIndex, type StoredPlan } from './plan-index.js';
import { Run, type RunMemory } from './run.js';
import { Session } from './session.js';
import { advance } from './steps/advance.js';
import { capture } from './steps/capture.js';

export { isTransient };

export interface EngineOptions {
  kube: Kube;
  blueprints: Blueprint[];
  lookUp: RunLookup;
}

/** Well within a workflow task, of which a local activity is part. */
const REPEAT_MS = 1500;

export type Preview = Opening & { planned: PlannedStep[] };

/** Everything that a run does to a cluster. Each method may be called twice, even at once, on any worker. */
export class Engine {
  private readonly keeper: Keeper;
  private readonly memories = new LRUCache<string, RunMemory>({
    max: 500,
    ttl: 60_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  constructor(private readonly options: EngineOptions) {
    this.keeper = new Keeper(options.kube);
  }

  preview(order: Order, call: Call): Promise<Preview> {
    return this.refusing(order, call, async (session) => {
      await checkCluster(session.worker, order.options.cluster);
      const found = await survey(session, order, this.options);
      if (found.problems.length > 0) throw new InvalidInput(found.problems);
      const planned = plannedSteps(detailedSteps(found, order));
      return { ...openingOf(found, order), planned };
    });
  }

  /** Gives up at once if it meets anything unusual, which `open` will then meet too. */
  async openRepeat(order: Order): Promise<Opening | undefined> {
    const call = { signal: AbortSignal.timeout(REPEAT_MS) };
    const trying = this.refusing(order, call, (session) => openRepeat(session, order, this.options.blueprints));
    const opening = await trying.catch(() => undefined);
    return opening && { ...opening, warnings: opening.warnings.map(unwrap(order.input).locate) };
  }

  open(order: Order, run: RunRef, call: Call): Promise<Opening> {
    return this.refusing(order, call, async (session) => {
      const { opening, found } = await open(session, order, run, this.options);
      const { index, record } = found.scene;
      // A second attempt's draft was not stored, and an unlocked destroy may never find the record again.
      const isStored = found.before.record.openedBy !== run.runId;
      if (opening.ticket && (isStored || opening.ticket.unlocked)) this.memories.set(run.runId, { index, record });
      return { ...opening, warnings: opening.warnings.map(unwrap(order.input).locate) };
    });
  }

  advance(task: Task, call: Call): Promise<Attempt> {
    return this.attempt(task, call, (run) => advance(run, run.index.step(task.step)));
  }

  capture(task: Task, call: Call): Promise<Attempt> {
    return this.attempt(task, call, (run) => capture(run, run.index.step(task.step)));
  }

  prune(task: Task, call: Call): Promise<Attempt> {
    return this.attempt(task, call, async (run) => {
      const scene = await run.scene({ isFresh: true });
      if (task.ticket.keepObjects) return disown(run, scene);
      await removeLeaving(run, scene);
      // With its autoscaler gone, a workload returns to the replicas that the Plan gives it.
      if (!leavingEntries(scene).some(([, entry]) => isAutoscaler(entry))) return;
      for (const step of run.index.steps.values()) {
        if (!isHelper(step) && step.objects.some(scales)) await advance(run, step);
      }
    });
  }

  /** Comes after the closing, since the record and the lock go with the namespace. */
  deleteNamespace(task: Task, call: Call): Promise<Attempt> {
    const { release, serviceAccount, verb, runId, revision } = task.ticket;
    const ticket: Ticket = { release, serviceAccount, verb, runId, revision, unlocked: true };
    return this.attempt({ ...task, ticket }, call, async (run) => {
      const namespace = await run.session.kube.get({ apiVersion: 'v1', kind: 'Namespace', name: release.namespace });
      const isReused = (await run.session.records.read()).record.revisions.length > 0;
      if (namespace && (!isReused || namespace.metadata.deletionTimestamp)) await remove(run, [namespace]);
    });
  }

  /** Keeps the lock until the call is stopped. */
  hold(ticket: Ticket, call: Call): Promise<void> {
    return this.keeper.during(ticket, call, async ({ call: { signal } }) => {
      if (signal) await once(signal, 'abort');
      signal?.throwIfAborted();
    });
  }

  async removeHelpers(ticket: Ticket): Promise<number> {
    const session = new Session(this.options.kube, ticket);
    return removeHelpers(session, ticket.runId, (await session.records.read()).record);
  }

  async outputs(ticket: Ticket): Promise<Record<string, unknown>> {
    const session = new Session(this.options.kube, ticket);
    return readOutputs(session, (await this.recall(session, ticket)).index).catch((error: unknown) => {
      throw error instanceof Failure ? new StepFailed({ step: STAGES.outputs, ...error.detail }) : error;
    });
  }

  async close(ending: Ending): Promise<void> {
    const session = new Session(this.options.kube, ending);
    const { ticket, outcome, runId } = ending;
    try {
      // Once the lock is gone the run has been closed, and its stored Plan may have been collected.
      const isOpen =
        ticket && outcome === 'succeeded' && (this.memories.has(runId) || (await session.lock.heldBy(runId)));
      const memory = isOpen ? await this.recall(session, ticket).catch(unlessCollected) : undefined;
      await close(session, ending, memory?.index);
    } catch (error) {
      if (!(error instanceof Superseded)) throw error;
    }
    this.memories.delete(runId);
  }

  /** Before anything has changed, whatever will not pass with time is a refusal. */
  private async refusing<T>(order: Order, call: Call, task: (session: Session) => Promise<T>): Promise<T> {
    if (call.signal) setMaxListeners(0, call.signal);
    try {
      return await task(new Session(this.options.kube, { ...order, ...order.options }, call));
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof Failure) throw new StepFailed({ step: STAGES.outputs, ...error.detail });
      if (error instanceof ApiError && !error.isTransient) throw new InvalidInput([{ message: error.message }]);
      throw located(error, unwrap(order.input).locate);
    }
  }

  private attempt(task: Task, call: Call, work: (run: Run) => Promise<void>): Promise<Attempt> {
    const { ticket, step } = task;
    return this.keeper.during(ticket, call, async (session) => {
      let run: Run | undefined;
      const report = (waiting?: Attempt['waiting']): Attempt => ({
        ...(waiting && { waiting, ...(run?.applied && { applied: true }) }),
        wrote: run?.wrote ?? 0,
        ...(session.warnings.length > 0 && { warnings: session.warnings }),
      });
      try {
        run = new Run(session, task, await this.recall(session, ticket));
        await work(run);
        return report();
      } catch (error) {
        const mask = run?.index.mask ?? String;
        if (isTransient(error) && task.patienceMs !== undefined) return report({ step, cause: mask(error.message) });
        if (isTransient(error)) throw Object.assign(error, { message: mask(error.message) });
        const isRefusal = error instanceof ApiError || error instanceof InvalidInput;
        const detail = error instanceof Failure ? error.detail : isRefusal ? { cause: error.message } : undefined;
        if (!detail) throw error;
        const failure = { step, ...detail, cause: mask(detail.cause) };
        if (error instanceof StillWaiting) return report(failure);
        throw new StepFailed(failure);
      }
    });
  }

  private async recall(session: Session, ticket: Ticket): Promise<RunMemory> {
    const known = this.memories.get(ticket.runId);
    if (known) return known;
    // A run that has lost its lock should hear that, and not that its data has been collected.
    if (!ticket.unlocked) await session.lock.confirm(ticket.runId);
    const [{ record }, stored] = await Promise.all([
      session.records.read(),
      ticket.plan ? session.store.get<StoredPlan>(ticket.plan) : emptyPlan(ticket.release),
    ]);
    const memory = { record, index: new PlanIndex(stored, false, { onDestroy: ticket.verb === 'destroy' }) };
    this.memories.set(ticket.runId, memory);
    return memory;
  }
}

/** A closing collects stored data only once it has updated the record, so a second attempt can do without the Plan. */
function unlessCollected(error: unknown): undefined {
  if (!(error instanceof InvalidInput)) throw error;
}

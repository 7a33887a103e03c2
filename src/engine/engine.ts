import { once, setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { ApiError } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { Blueprint } from '../plan/blueprint.js';
import { StepFailed, Superseded, type RunRef } from '../protocol/failures.js';
import { InvalidInput } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import { Attempt, resultOf, type RunCache } from './actions/attempt.js';
import { deleteHelpers } from './actions/helpers.js';
import type { Action } from './actions/index.js';
import type {
  ActionInput,
  ActionResult,
  CallOptions,
  Preview,
  RunContext,
  RunLookup,
  RunOutcome,
  RunOutline,
  RunRequest,
} from './contract.js';
import { VERB_RULES } from './decide/goal.js';
import { finalize } from './finalize.js';
import { LeaseRenewer } from './lease-renewer.js';
import { ActionFailure } from './model/errors.js';
import { emptyPlan, PlanIndex, type StoredPlan } from './model/plan-index.js';
import { readOutputs } from './observe/outputs.js';
import { open, openRepeat, preview } from './open.js';
import { ReleaseAccess } from './release-access.js';
import { located, unwrap } from './request.js';

export interface EngineOptions {
  kube: Kube;
  blueprints: Blueprint[];
  lookUp: RunLookup;
}

/** Well within a workflow task, of which a local activity is part. */
const REPEAT_MS = 1500;

/** Everything that a run does to a cluster. Each method may be called twice, even at once, on any worker. */
export class Engine {
  private readonly renewer: LeaseRenewer;
  private readonly runs = new LRUCache<string, RunCache>({
    max: 500,
    ttl: 60_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  constructor(private readonly options: EngineOptions) {
    this.renewer = new LeaseRenewer(options.kube);
  }

  preview(request: RunRequest, call: CallOptions): Promise<Preview> {
    return this.planning(request, call, (access) => preview(access, request, this.options.blueprints));
  }

  /** Gives up at once if it meets anything unusual, which `open` will then meet too. */
  openRepeat(request: RunRequest): Promise<RunOutline | undefined> {
    const call = { signal: AbortSignal.timeout(REPEAT_MS) };
    const trying = this.planning(request, call, (access) => openRepeat(access, request, this.options.blueprints));
    return trying.catch(() => undefined);
  }

  open(request: RunRequest, run: RunRef, call: CallOptions): Promise<RunOutline> {
    return this.planning(request, call, async (access) => {
      const { outline, committed } = await open(access, request, run, this.options);
      if (committed?.cached) this.runs.set(run.runId, committed.cached);
      return outline;
    });
  }

  /** Makes one attempt at an action. */
  act(action: Action, given: ActionInput, call: CallOptions): Promise<ActionResult> {
    const input = action.inputOf?.(given) ?? given;
    return this.renewer.during(input.ticket, call, (access) =>
      resultOf(input, action, async () => new Attempt(access, input, await this.cacheOf(access, input.ticket))),
    );
  }

  /** Renews the lock until the call is cancelled. */
  holdLock(context: RunContext, call: CallOptions): Promise<void> {
    return this.renewer.during(context, call, async ({ call: { signal } }) => {
      if (signal) await once(signal, 'abort');
      signal?.throwIfAborted();
    });
  }

  async deleteHelpers(context: RunContext): Promise<number> {
    const access = new ReleaseAccess(this.options.kube, context);
    return deleteHelpers(access, context.runId, (await access.records.read()).record);
  }

  async readOutputs(context: RunContext): Promise<Record<string, unknown>> {
    const access = new ReleaseAccess(this.options.kube, context);
    return readOutputs(access, (await this.cacheOf(access, context)).index).catch((error: unknown) => {
      throw error instanceof ActionFailure ? new StepFailed({ step: STAGES.outputs, ...error.detail }) : error;
    });
  }

  async finalize(end: RunOutcome): Promise<void> {
    const access = new ReleaseAccess(this.options.kube, end);
    const { ticket: context, outcome, runId } = end;
    try {
      // Once the lock is gone the run has been finalized, and its stored Plan may have been collected.
      const isOpen = context && outcome === 'succeeded' && (this.runs.has(runId) || (await access.lock.heldBy(runId)));
      const cached = isOpen ? await this.cacheOf(access, context).catch(unlessCollected) : undefined;
      await finalize(access, end, cached?.index);
    } catch (error) {
      if (!(error instanceof Superseded)) throw error;
    }
    this.runs.delete(runId);
  }

  /** Before anything has changed, an error that will not pass with time is a refusal of the input. */
  private async planning<T extends RunOutline | undefined>(
    request: RunRequest,
    call: CallOptions,
    task: (access: ReleaseAccess) => Promise<T>,
  ): Promise<T> {
    if (call.signal) setMaxListeners(0, call.signal);
    try {
      const outline = await task(new ReleaseAccess(this.options.kube, { ...request, ...request.options }, call));
      return outline && { ...outline, warnings: outline.warnings.map(unwrap(request.input).locate) };
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof ActionFailure) throw new StepFailed({ step: STAGES.outputs, ...error.detail });
      if (error instanceof ApiError && !error.isTransient) throw new InvalidInput([{ message: error.message }]);
      throw located(error, unwrap(request.input).locate);
    }
  }

  private async cacheOf(access: ReleaseAccess, context: RunContext): Promise<RunCache> {
    const known = this.runs.get(context.runId);
    if (known) return known;
    // A run that has lost its lock should be told that, and not that its data has been collected.
    if (!context.unlocked) await access.lock.confirm(context.runId);
    const [{ record }, stored] = await Promise.all([
      access.records.read(),
      context.plan ? access.store.get<StoredPlan>(context.plan) : emptyPlan(context.release),
    ]);
    const cached = { record, index: new PlanIndex(stored, false, { onDestroy: VERB_RULES[context.verb].endsRelease }) };
    this.runs.set(context.runId, cached);
    return cached;
  }
}

/** Stored data is collected only after the record is updated, so a second attempt can do without the Plan. */
function unlessCollected(error: unknown): undefined {
  if (!(error instanceof InvalidInput)) throw error;
}

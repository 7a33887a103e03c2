import { once, setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { ApiError } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import type { Approval } from '../protocol/approvals.js';
import { Busy, Frozen, StepFailed, Superseded, type RunRef } from '../protocol/failures.js';
import { refOf } from '../protocol/objects.js';
import { InvalidInput, located, refuse, type Problem } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../protocol/workflows.js';
import type { Lease } from '../release/lock.js';
import { storedDataOf } from '../release/record.js';
import { Attempt, type Action } from './actions/attempt.js';
import { deleteHelpers } from './actions/helpers.js';
import { resultOf } from './actions/result.js';
import type {
  Abilities,
  ActionInput,
  ActionResult,
  CallOptions,
  Cleanup,
  OtherRuns,
  Preview,
  RunContext,
  RunOutcome,
  RunOutline,
  RunRequest,
  WatchedRun,
} from './contract.js';
import { withApproval } from './decide/record.js';
import { finalize } from './finalize.js';
import { confirmLock, LeaseRenewer, yieldToSuccessor } from './locking.js';
import type { Masks } from './model/mask.js';
import { emptyPlan, isHelper, PlanIndex } from './model/plan-index.js';
import { readOutputs } from './observe/outputs.js';
import { readMasks } from './observe/secrets.js';
import { open, openRepeat, preview } from './open.js';
import { whileServerAnswers } from './outages.js';
import { safeProblems } from './redaction.js';
import { ReleaseAccess } from './release-access.js';
import { isStoredInput, unwrap } from './request.js';
import { RunCache } from './run-cache.js';

export interface EngineOptions extends Abilities, OtherRuns {
  kube: Kube;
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
    return this.planning(request, call, (access) => preview(access, request, this.options));
  }

  /** Gives up at once if it meets anything unusual, which `open` will then meet too. */
  openRepeat(request: RunRequest): Promise<RunOutline | undefined> {
    const call = { signal: AbortSignal.timeout(REPEAT_MS) };
    const trying = this.planning(request, call, (access) => openRepeat(access, request, this.options));
    return trying.catch(() => undefined);
  }

  open(request: RunRequest, run: RunRef, call: CallOptions): Promise<RunOutline> {
    return this.planning(request, call, async (access) => {
      const { outline, committed } = await open(access, request, run, this.options);
      if (committed?.cached) this.runs.set(run.runId, committed.cached);
      return outline;
    }).catch(async (error: unknown) => {
      if (error instanceof InvalidInput || error instanceof Busy || error instanceof Frozen)
        await this.discardInput(request);
      throw error;
    });
  }

  /** Makes one attempt at an action. */
  act(action: Action, given: ActionInput, call: CallOptions): Promise<ActionResult> {
    const input = action.inputOf?.(given) ?? given;
    return this.renewer.during(input.ticket, call, (access) =>
      resultOf(
        input,
        action,
        async () => new Attempt(access, input, await this.cacheOf(access, input.ticket), this.options),
      ),
    );
  }

  /** Renews the lock until the call is cancelled. */
  holdLock(context: RunContext, reason: string, call: CallOptions): Promise<void> {
    call.report?.(reason);
    return this.renewer.during(context, call, async ({ call: { signal } }) => {
      if (signal) await once(signal, 'abort');
      signal?.throwIfAborted();
    });
  }

  recordApproval(context: RunContext, approval: Approval): Promise<void> {
    return this.ending(context, {}, approval.step, async (access) => {
      const confirm = (): Promise<unknown> => confirmLock(access, context);
      await access.records.update((record) => withApproval(record, context.runId, approval), confirm);
    });
  }

  deleteHelpers(context: RunContext, call: CallOptions): Promise<{ deleted: number; warnings: Problem[] }> {
    return this.ending(context, call, STAGES.helpers, async (access) => {
      const { record, version } = await access.records.read();
      // If the record has been deleted, the Plan still says which helpers there may be.
      const steps = version ? [] : [...(await this.cacheOf(access, context)).index.steps.values()].filter(isHelper);
      const helpers = [...record.helpers, ...steps.flatMap(({ objects }) => objects.map(refOf))];
      const { deleted, warnings } = await deleteHelpers(access, context.runId, { ...record, helpers });
      return {
        deleted: deleted.length,
        warnings: warnings.length > 0 ? safeProblems(warnings, await this.masksOf(access, context)) : [],
      };
    });
  }

  readOutputs(context: RunContext, call: CallOptions): Promise<Record<string, unknown>> {
    return this.ending(context, call, STAGES.outputs, async (access) => {
      return readOutputs(access, (await this.currentOf(access, context)).index);
    });
  }

  /** Returns warnings. It cannot be cancelled, so it takes only `report` from the call. */
  async finalize(end: RunOutcome, { report }: CallOptions): Promise<Problem[]> {
    const access = new ReleaseAccess(this.options.kube, end, { report });
    const { ticket: context, outcome, runId } = end;
    // Once the lock is gone the run has been finalized, and its stored Plan may have been collected.
    const isOpen = context && outcome === 'succeeded' && (this.runs.has(runId) || (await access.lock.heldBy(runId)));
    const cached = isOpen ? await this.currentOf(access, context).catch(unlessCollected) : undefined;
    const afterUnlock = end.yields && ((lease: Lease) => yieldToSuccessor(access, lease, this.options.lookUp));
    const { warnings } = await finalize(access, end, cached?.index, afterUnlock);
    this.runs.delete(runId);
    return warnings;
  }

  /** Finalizes a run that has ended. If it did so itself, nothing is left to do. */
  async cleanUp({ release, serviceAccount, runId }: WatchedRun): Promise<Cleanup> {
    const access = new ReleaseAccess(this.options.kube, { release, serviceAccount });
    const message = 'the workflow was terminated or timed out';
    const cleanup = await finalize(access, { release, runId, outcome: 'interrupted', message });
    this.runs.delete(runId);
    if (cleanup.deletedHelpers.length + cleanup.warnings.length === 0) return cleanup;
    const masks = await readMasks(access, new PlanIndex(emptyPlan(release)), (await access.records.read()).record);
    return {
      ...cleanup,
      deletedHelpers: cleanup.deletedHelpers.map(masks.parameters),
      warnings: safeProblems(cleanup.warnings, masks),
    };
  }

  /** For the work around the steps, which has no timeout and is not cancelled. */
  private async ending<T>(
    context: RunContext,
    { report }: CallOptions,
    step: string,
    task: (access: ReleaseAccess) => Promise<T>,
  ): Promise<T> {
    const access = new ReleaseAccess(this.options.kube, context, { report });
    return whileServerAnswers(access, () => task(access)).catch((error: unknown) => {
      const isRefusal = error instanceof InvalidInput || (error instanceof ApiError && !error.isTransient);
      throw isRefusal ? new StepFailed({ step, cause: error.message }) : error;
    });
  }

  private async masksOf(access: ReleaseAccess, context: RunContext): Promise<Masks> {
    const { index, record } = await this.currentOf(access, context);
    return readMasks(access, index, record);
  }

  /** A refused deploy leaves no Secret behind. If this fails, a later run collects the input. */
  private async discardInput(request: RunRequest): Promise<void> {
    if (!isStoredInput(request.input)) return;
    const { digest } = request.input;
    const { records, store } = new ReleaseAccess(this.options.kube, { ...request, ...request.options });
    const discard = async (): Promise<unknown> =>
      storedDataOf((await records.read()).record).has(digest) || store.discard(digest);
    await discard().catch(() => undefined);
  }

  /** Before anything has changed, an error that will not pass with time is a refusal of the input. */
  private async planning<T extends RunOutline | undefined>(
    request: RunRequest,
    call: CallOptions,
    task: (access: ReleaseAccess) => Promise<T>,
  ): Promise<T> {
    if (call.signal) setMaxListeners(0, call.signal);
    try {
      const access = new ReleaseAccess(this.options.kube, { ...request, ...request.options }, call);
      const outline = await whileServerAnswers(
        access,
        () => task(access),
        toMilliseconds(request.options.timeout ?? DEFAULT_TIMEOUT),
      );
      return outline && { ...outline, warnings: outline.warnings.map(unwrap(request.input).locate) };
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof ApiError && !error.isTransient) refuse(error.message);
      throw located(error, unwrap(request.input).locate);
    }
  }

  private async cacheOf(access: ReleaseAccess, context: RunContext): Promise<RunCache> {
    const known = this.runs.get(context.runId);
    if (known) return known;
    // A run that has lost its lock should be told that, and not that its data has been collected.
    if (!context.unlocked) await access.lock.confirm(context.runId);
    const cached = await RunCache.read(access, context);
    this.runs.set(context.runId, cached);
    return cached;
  }

  /** The run's Plan, with all that has been rendered and recorded. */
  private async currentOf(access: ReleaseAccess, context: RunContext): Promise<Pick<RunCache, 'index' | 'record'>> {
    const cached = await this.cacheOf(access, context);
    if (cached.isFinal) return cached;
    const { record } = await access.records.read();
    return { record, index: await cached.indexAt(access.store, record) };
  }
}

/** Stored data is collected only after the record is updated, so a second attempt can do without the Plan. */
function unlessCollected(error: unknown): undefined {
  if (!(error instanceof InvalidInput || error instanceof Superseded)) throw error;
}

import { readHealth } from '../inspect/health.js';
import { hasCode } from '../kube/errors.js';
import type { Reading } from '../plan/compile.js';
import { messageOf } from '../protocol/problems.js';
import type { Revision } from '../release/record.js';
import { finalize } from './deletion.js';
import { deployOptionsOf, desiredDeploy, isSuspended, readingOf, specDigestOf } from './desired-state.js';
import { isPermanent, summarizeError } from './errors.js';
import type { Kind } from './kinds.js';
import { dueAt, holdingRevision, lastRunOf } from './last-run.js';
import { acquireOwnership } from './ownership.js';
import { ResourceWatches, type Trigger } from './resource-watches.js';
import type { Resource } from './resource.js';
import { Runner, type DesiredState } from './runner.js';
import {
  blueprintPhase,
  statusOf,
  summarizeHold,
  summarizeRun,
  type Health,
  type Phase,
  type StatusSummary,
} from './status.js';

/** Polling covers what no watch reports: a run's progress, a new Role, a namespace's deletion. */
const POLL_MS = { working: 2000, unready: 10_000 };
/** Changes come in bursts. */
const DEBOUNCE_MS: Record<Trigger, number> = { facts: 300, workloads: 1000, pods: 1000 };

/** Makes one resource's release match its spec, and its status match the release. It never waits for a run. */
export class Reconciler {
  phase?: Phase;
  private readonly runner: Runner;
  private readonly watches: ResourceWatches;
  private readonly triggers = new Set<Trigger>();
  private reading?: Reading;
  /** An entry is valid until its key changes or a watch reports a change. */
  private cache: { desired?: { key: string; value: DesiredState }; health?: { key: string; value?: Health } } = {};

  constructor(
    readonly resource: Resource,
    private readonly kind: Kind,
    enqueue: (afterMs: number) => void,
  ) {
    this.runner = new Runner(resource, () => enqueue(0));
    this.watches = new ResourceWatches(resource, kind, (trigger) => {
      this.triggers.add(trigger);
      enqueue(DEBOUNCE_MS[trigger]);
    });
  }

  /** Returns how long until the next reconcile, unless an event causes one sooner. */
  async reconcile(): Promise<number> {
    const { resource } = this;
    if (!(await resource.refresh())) return Infinity;
    const isDeleted = resource.object.metadata.deletionTimestamp !== undefined;
    if (isDeleted && !resource.hasFinalizer) return Infinity;
    if (this.triggers.delete('facts')) this.cache.desired = undefined;
    if (this.triggers.delete('workloads') || this.phase !== 'Ready') this.cache.health = undefined;

    const summary = await (isDeleted ? finalize(resource, this.kind, this.runner) : this.deploy()).catch(
      (error: unknown) => this.summaryOfError(error, isDeleted),
    );
    if (!summary) return Infinity;
    await this.report(summary);
    return isDeleted ? POLL_MS.working : this.requeueAfter(summary);
  }

  close(): void {
    this.watches.close();
  }

  private requeueAfter({ phase, isHeld }: StatusSummary): number {
    const { object, context } = this.resource;
    if (phase === 'Suspended') return Infinity;
    if (isHeld) return context.intervalMs;
    const lastRun = this.cache.desired && lastRunOf(object);
    if (lastRun && !lastRun.endedAt) return POLL_MS.working;
    const untilDue = lastRun ? dueAt(lastRun, context) - Date.now() : Infinity;
    return phase === 'Ready' ? untilDue : Math.min(untilDue, POLL_MS.unready, context.retryMs);
  }

  private async deploy(): Promise<StatusSummary> {
    const { resource, runner } = this;
    if (isSuspended(resource.object)) {
      await runner.cancelRuns();
      const suspended = { reason: 'Suspended', message: 'Nothing is deployed while falsework.dev/suspend is true' };
      if (resource.object.status?.phase !== 'Suspended' && this.phase !== 'Suspended')
        await resource.recordEvent({ ...suspended, dedupeKey: resource.object.metadata.resourceVersion ?? '' });
      return { phase: 'Suspended', ...suspended };
    }
    // A restart deploys nothing of its own, so it holds nothing back.
    const present = (await resource.session.records.read()).record.revisions.findLast(({ restarts }) => !restarts);
    const holding = (): Revision | undefined =>
      holdingRevision(lastRunOf(resource.object), specDigestOf(resource.object), present);
    // A held resource is not even read, so that it fetches nothing.
    const last = lastRunOf(resource.object);
    const lastRun = last?.endedAt && holding() ? last : await runner.sync(await this.desiredState(), present);
    this.watches.watchRecord();
    const hold = lastRun.endedAt && summarizeHold(lastRun, holding());
    if (hold) {
      await resource.recordEvent({
        ...hold,
        reason: 'Held',
        isWarning: true,
        dedupeKey: `${lastRun.id} ${present?.run.runId}`,
      });
      return hold;
    }
    const needsHealth = !lastRun.fault && (lastRun.endedAt !== undefined || lastRun.cause === 'drift');
    return summarizeRun(lastRun, needsHealth ? await this.health() : undefined, await runner.activity(lastRun));
  }

  private async desiredState(): Promise<DesiredState> {
    const { resource, cache } = this;
    const options = deployOptionsOf(resource.object);
    const key = specDigestOf(resource.object);
    const last = lastRunOf(resource.object);
    // A run must start from a fresh read, so the cache is used only while no run is due.
    const isNoRunDue = last && Date.now() + POLL_MS.working < dueAt(last, resource.context) && resource.hasFinalizer;
    if (isNoRunDue && cache.desired?.key === key && cache.desired.value.digest === last.goal)
      return cache.desired.value;

    [cache.desired, this.reading] = [undefined, undefined];
    const read = await readingOf(resource);
    const reading = (this.reading = read.reading);
    await this.watches.watchFacts(Object.values(reading.queries));
    const value = await desiredDeploy(resource, read);
    await acquireOwnership(resource, { mayAdopt: options.adopt ?? resource.hasFinalizer });
    if (!resource.hasFinalizer) await resource.setFinalizer(true);
    cache.desired = { key, value };
    return value;
  }

  private async health(): Promise<Health | undefined> {
    const { session, object } = this.resource;
    const key = JSON.stringify(lastRunOf(object)) ?? '';
    if (this.cache.health?.key === key) return this.cache.health.value;
    const { record } = await session.records.read();
    const last = record.revisions.at(-1);
    const value = last && { revision: last.number, ...(await readHealth(session, record, last)) };
    this.cache.health = { key, value };
    return value;
  }

  private async summaryOfError(error: unknown, isDeleted: boolean): Promise<StatusSummary> {
    if (!isPermanent(error)) throw error;
    const { object, release } = this.resource;
    const fault = summarizeError(error, this.reading?.secrets);
    if (fault.reason === 'Forbidden')
      fault.message += `. "falsework role ${object.kind} -n ${release.namespace}" prints what the account needs`;
    this.cache.desired = undefined;
    await this.resource.recordEvent({ ...fault, isWarning: true, dedupeKey: fault.message });
    return { phase: isDeleted ? 'Deleting' : 'Failed', ...fault };
  }

  private async report(summary: StatusSummary): Promise<void> {
    const { resource } = this;
    const previous = resource.object.status;
    const health = resource.hasFinalizer ? await this.health().catch(ignorePermanent) : undefined;
    const { phase, message, observedGeneration, conditions, revision, ready, components, ...earlier } = previous ?? {};
    const own = this.blueprintStatus(summary) ?? earlier;
    await resource
      .setStatus((generation) => ({ ...own, ...statusOf(summary, health, generation, previous) }))
      // An upstream CRD's schema may refuse our phases or conditions.
      .catch((error: unknown) => (hasCode(error, 422) ? resource.setStatus(() => own) : Promise.reject(error as Error)))
      .catch((error: unknown) => {
        if (!hasCode(error, 422)) throw error;
        if (this.phase !== summary.phase) resource.log('warn', `The CRD refuses the status: ${messageOf(error)}`);
      });
    this.phase = summary.phase;
  }

  private blueprintStatus({ phase, message }: StatusSummary): object | undefined {
    const { resource, reading } = this;
    const liveObjects = resource.hasFinalizer ? this.watches.liveObjects() : { workloads: [], pods: [] };
    if (!liveObjects || reading?.problems.length !== 0) return undefined;
    try {
      return reading.status?.({ ...resource.release, ...liveObjects, phase: blueprintPhase(phase), message });
    } catch (error) {
      resource.log('warn', `The blueprint's status failed: ${summarizeError(error, reading.secrets).message}`);
    }
  }
}

function ignorePermanent(error: unknown): undefined {
  if (!isPermanent(error)) throw error;
}

import { inspect } from '../engine/inspect.js';
import { hasCode } from '../kube/errors.js';
import type { Reading } from '../plan/compile.js';
import { messageOf } from '../protocol/problems.js';
import { deployOptionsOf, isSuspended } from './annotations.js';
import { attemptOf, dueAt } from './attempt.js';
import { retire } from './deletion.js';
import { faultOf, isRefusal } from './faults.js';
import { deployGoal, inputOf, read } from './goals.js';
import type { Kind } from './kinds.js';
import { claim } from './ownership.js';
import type { Resource } from './resource.js';
import { Runner, type Goal } from './runner.js';
import { Sensors, type Change } from './sensors.js';
import { blueprintPhase, standingOf, statusOf, type Health, type Phase, type Standing } from './status.js';

/** How soon to look again, for what no watch reports: a run's progress, a new Role, a namespace's deletion. */
const POLL_MS = { working: 2000, unready: 10_000 };
/** Changes come in bursts. */
const SETTLE_MS: Record<Change, number> = { facts: 300, workloads: 1000, pods: 1000 };

/** Brings one resource's release and status in line with it, one short pass at a time. */
export class Reconciler {
  phase?: Phase;
  private readonly runner: Runner;
  private readonly sensors: Sensors;
  private readonly changes = new Set<Change>();
  private reading?: Reading;
  /** Each holds while its key does, and until a watch says otherwise. */
  private known: { goal?: { key: string; value: Goal }; health?: { key: string; value?: Health } } = {};

  constructor(
    readonly resource: Resource,
    private readonly kind: Kind,
    wake: (afterMs: number) => void,
  ) {
    this.runner = new Runner(resource, () => wake(0));
    this.sensors = new Sensors(resource, kind, (change) => {
      this.changes.add(change);
      wake(SETTLE_MS[change]);
    });
  }

  /** Returns how long until the next pass, unless something wakes it sooner. */
  async pass(): Promise<number> {
    const { resource } = this;
    if (!(await resource.refresh())) return Infinity;
    const isDeleted = resource.object.metadata.deletionTimestamp !== undefined;
    if (isDeleted && !resource.hasFinalizer) return Infinity;
    if (this.changes.delete('facts')) this.known.goal = undefined;
    if (this.changes.delete('workloads') || this.phase !== 'Ready') this.known.health = undefined;

    const standing = await (isDeleted ? retire(resource, this.kind, this.runner) : this.deploy()).catch(
      (error: unknown) => this.refused(error, isDeleted),
    );
    if (!standing) return Infinity;
    await this.report(standing);
    return isDeleted ? POLL_MS.working : this.pauseAfter(standing);
  }

  close(): void {
    this.sensors.close();
  }

  private pauseAfter({ phase }: Standing): number {
    const { object, context } = this.resource;
    if (phase === 'Suspended') return Infinity;
    const attempt = this.known.goal && attemptOf(object);
    if (attempt && !attempt.endedAt) return POLL_MS.working;
    const untilDue = attempt ? dueAt(attempt, context) - Date.now() : Infinity;
    return phase === 'Ready' ? untilDue : Math.min(untilDue, POLL_MS.unready, context.retryMs);
  }

  private async deploy(): Promise<Standing> {
    const { resource, runner } = this;
    if (isSuspended(resource.object)) {
      await runner.halt();
      const suspended = { reason: 'Suspended', message: 'Nothing is deployed while falsework.dev/suspend is true' };
      if (resource.object.status?.phase !== 'Suspended' && this.phase !== 'Suspended')
        await resource.announce({ ...suspended, occasion: resource.object.metadata.resourceVersion ?? '' });
      return { phase: 'Suspended', ...suspended };
    }
    const attempt = await runner.pursue(await this.goal());
    const isJudged = !attempt.fault && (attempt.endedAt !== undefined || attempt.cause === 'drift');
    return standingOf(attempt, isJudged ? await this.health() : undefined, await runner.activity(attempt));
  }

  private async goal(): Promise<Goal> {
    const { resource, known } = this;
    const options = deployOptionsOf(resource.object);
    const key = JSON.stringify([inputOf(resource.object), options]);
    const last = attemptOf(resource.object);
    // A run is started only for a goal that has just been read.
    const isSettled = last && Date.now() + POLL_MS.working < dueAt(last, resource.context) && resource.hasFinalizer;
    if (isSettled && known.goal?.key === key && known.goal.value.digest === last.goal) return known.goal.value;

    [known.goal, this.reading] = [undefined, undefined];
    const reading = (this.reading = read(resource));
    await this.sensors.watchFacts(Object.values(reading.queries));
    const value = await deployGoal(resource, reading);
    await claim(resource, { mayAdopt: options.adopt ?? resource.hasFinalizer });
    if (!resource.hasFinalizer) await resource.setFinalizer(true);
    known.goal = { key, value };
    return value;
  }

  private async health(): Promise<Health | undefined> {
    const { session, object } = this.resource;
    const key = JSON.stringify(attemptOf(object)) ?? '';
    if (this.known.health?.key === key) return this.known.health.value;
    const { record } = await session.records.read();
    const last = record.revisions.at(-1);
    const value = last && { revision: last.number, steps: await inspect(session, record, last) };
    this.known.health = { key, value };
    return value;
  }

  private async refused(error: unknown, isDeleted: boolean): Promise<Standing> {
    if (!isRefusal(error)) throw error;
    const { object, release } = this.resource;
    const fault = faultOf(error, this.reading?.secrets);
    if (fault.reason === 'Forbidden')
      fault.message += `. "falsework role ${object.kind} -n ${release.namespace}" prints what the account needs`;
    this.known.goal = undefined;
    await this.resource.announce({ ...fault, isWarning: true, occasion: fault.message });
    return { phase: isDeleted ? 'Deleting' : 'Failed', ...fault };
  }

  private async report(standing: Standing): Promise<void> {
    const { resource } = this;
    const previous = resource.object.status;
    const health = resource.hasFinalizer ? await this.health().catch(unlessRefused) : undefined;
    const { phase, message, observedGeneration, conditions, revision, ready, components, ...earlier } = previous ?? {};
    const own = this.blueprintStatus(standing) ?? earlier;
    await resource
      .setStatus((generation) => ({ ...own, ...statusOf(standing, health, generation, previous) }))
      // An upstream CRD may have other ideas of a phase or a condition.
      .catch((error: unknown) => (hasCode(error, 422) ? resource.setStatus(() => own) : Promise.reject(error as Error)))
      .catch((error: unknown) => {
        if (!hasCode(error, 422)) throw error;
        if (this.phase !== standing.phase) resource.log('warn', `The CRD refuses the status: ${messageOf(error)}`);
      });
    this.phase = standing.phase;
  }

  private blueprintStatus({ phase, message }: Standing): object | undefined {
    const { resource, reading } = this;
    const surroundings = resource.hasFinalizer ? this.sensors.surroundings() : { workloads: [], pods: [] };
    if (!surroundings || reading?.problems.length !== 0) return undefined;
    try {
      return reading.status?.({ ...resource.release, ...surroundings, phase: blueprintPhase(phase), message });
    } catch (error) {
      resource.log('warn', `The blueprint's status failed: ${faultOf(error, reading.secrets).message}`);
    }
  }
}

function unlessRefused(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
}

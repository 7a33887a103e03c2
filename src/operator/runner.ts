import type { RunHandle } from '../client/handle.js';
import type { StartOptions } from '../client/starter.js';
import { ignoring } from '../kube/errors.js';
import { approveCommand } from '../protocol/approvals.js';
import { refOf } from '../protocol/objects.js';
import type { DeployOptions } from '../protocol/options.js';
import { formatProblem, messageOf } from '../protocol/problems.js';
import type { Progress } from '../protocol/progress.js';
import { listSome } from '../protocol/text.js';
import { idPrefixOf, OPERATOR_INFIX, type DeployResult, type DestroyResult } from '../protocol/workflows.js';
import { holderOf } from '../release/lock.js';
import type { Revision } from '../release/record.js';
import { causeOf, isPermanent, summarizeError } from './errors.js';
import { holdingRevision, lastRunOf, nextRun, withOutcome, type RunAnnotation } from './last-run.js';
import type { Resource } from './resource.js';

type Result = Partial<DeployResult & DestroyResult>;

/** What a resource asks for now. */
export interface DesiredState {
  verb: 'deploy' | 'destroy';
  digest: string;
  /** A digest of the part of it that people write. */
  spec: string;
  secrets: string[];
  start(request: DeployOptions & StartOptions): Promise<RunHandle<Result>>;
}

interface WatchedRun {
  id: string;
  run?: RunHandle<Result>;
  since?: number;
  end?: { result?: Result; error?: unknown };
}

const QUERY_AFTER_MS = 900;

/** Starts and follows one resource's runs. Its state is in an annotation, so it survives a restart. */
export class Runner {
  private watched?: WatchedRun;

  constructor(
    private readonly resource: Resource,
    private readonly enqueue: () => void,
  ) {}

  /** Starts a run if one is due, or records the outcome of one that has ended. It never waits for a run. */
  async sync(desired: DesiredState, present?: Revision): Promise<RunAnnotation> {
    const { resource } = this;
    const last = lastRunOf(resource.object);
    const next =
      holdingRevision(last, desired.spec, present) && last
        ? last
        : nextRun(last, desired, present, resource.context, Date.now());
    if (next === last) return last.endedAt ? last : this.track(last, desired, present);
    // A run that holds the lock is left for the new run to supersede, which happens only if the new input is valid.
    // A run that does not hold it yet is cancelled, or it could take the lock after the new run.
    if (last && !last.endedAt && this.idOf(last) !== (await this.holder())) await this.cancel(this.idOf(last));
    await resource.setLastRun(next);
    if (next.cause !== 'drift') {
      const reason = desired.verb === 'deploy' ? 'Deploying' : 'Destroying';
      const message = `${reason}${next.cause === 'retry' ? ' again' : ''}, in workflow ${this.idOf(next)}`;
      await resource.recordEvent({ reason, message, dedupeKey: next.id });
    }
    this.enqueue();
    return next;
  }

  /** Stops the resource's runs and forgets them, so that the next `sync` starts one at once. */
  async cancelRuns(): Promise<void> {
    const last = lastRunOf(this.resource.object);
    if (!last) return;
    const holder = await this.holder();
    if (holder?.startsWith(this.idOf({ id: '' }))) await this.cancel(holder);
    if (!last.endedAt) await this.cancel(this.idOf(last));
    await this.resource.setLastRun(undefined);
  }

  /** What a run is doing, if it is open. A drift check is mentioned only if it takes a while. */
  async activity({ id, cause, endedAt }: RunAnnotation): Promise<string | undefined> {
    if (endedAt) return undefined;
    const { run, since = Infinity } = this.watched?.id === id ? this.watched : {};
    if (!run || Date.now() - since < QUERY_AFTER_MS) return cause === 'drift' ? undefined : 'Starting';
    return run.progress().then(describe, () => 'Waiting for a worker');
  }

  private async track(lastRun: RunAnnotation, desired: DesiredState, present?: Revision): Promise<RunAnnotation> {
    const { resource } = this;
    if (this.watched?.id !== lastRun.id) this.watched = await this.attach(lastRun, desired, present);
    if (!this.watched.end) return lastRun;
    const { result, error } = this.watched.end;
    const fault = result ? undefined : summarizeError(error, desired.secrets);
    const finished = withOutcome(lastRun, fault && { fault, cause: causeOf(error, fault) }, Date.now());
    await resource.setLastRun(finished);
    resource.context.onRunEnded(resource.object.kind, fault?.reason ?? 'Succeeded');
    const dedupeKey = lastRun.id;
    if (fault) await resource.recordEvent({ ...fault, isWarning: true, dedupeKey });
    else if (result && (lastRun.cause === 'change' || result.changed || desired.verb === 'destroy')) {
      await resource.recordEvent({ ...successEventOf(result, lastRun, desired), dedupeKey });
      const warnings = result.warnings?.map(formatProblem).join('\n');
      const { message } = summarizeError(warnings, desired.secrets);
      if (warnings) await resource.recordEvent({ reason: 'Warnings', message, isWarning: true, dedupeKey });
    }
    return finished;
  }

  private async attach(lastRun: RunAnnotation, desired: DesiredState, present?: Revision): Promise<WatchedRun> {
    const { resource } = this;
    const { client, serviceAccount } = resource.context;
    const workflowId = this.idOf(lastRun);
    let run = await client.find<Result>(resource.release, workflowId);
    try {
      // A changed spec must not wait for a stuck run. Any other run must neither stop a person's deploy, nor undo it.
      const turn =
        lastRun.cause === 'change' || desired.verb === 'destroy'
          ? ({ ifBusy: 'supersede' } as const)
          : ({ ifBusy: 'wait', from: present?.number } as const);
      if (!run && holdingRevision(lastRun, desired.spec, present)) return { id: lastRun.id, end: { result: {} } };
      run ??= await desired.start({ workflowId, once: true, skipWorkerCheck: true, serviceAccount, ...turn });
    } catch (error) {
      if (!isPermanent(error)) throw error;
      return { id: lastRun.id, end: { error } };
    }
    // Another operator may have replaced this run before it started, when there was nothing to cancel.
    const now = await resource.context.kube.get(refOf(resource.object));
    if (!run.info.isAttached && (!now || lastRunOf(now)?.id !== lastRun.id)) await this.cancel(workflowId);
    const watched: WatchedRun = { id: lastRun.id, run, since: Date.now() };
    void run
      .result()
      .then(
        (result) => (watched.end = { result }),
        (error: unknown) => (watched.end = { error }),
      )
      .then(this.enqueue);
    return watched;
  }

  private async cancel(workflowId: string): Promise<void> {
    const run = await this.resource.context.client.find(this.resource.release, workflowId);
    await run?.cancel().catch((error: unknown) => {
      if (!/already completed|not found/i.test(messageOf(error))) throw error;
    });
  }

  private async holder(): Promise<string | undefined> {
    const lease = await this.resource.session.lock.read().catch(ignoring(403));
    return lease && holderOf(lease).workflowId;
  }

  /** With the UID, because a copy of a resource carries its annotations. */
  private idOf({ id }: Pick<RunAnnotation, 'id'>): string {
    return `${idPrefixOf(this.resource.release)}${OPERATOR_INFIX}${this.resource.object.metadata.uid?.slice(0, 8)}.${id}`;
  }
}

function describe({ steps, reason, release, revision }: Progress): string {
  const waits = steps.flatMap(({ name, state, reason }) => {
    if (state === 'approval')
      return `Step ${name} waits for approval${release ? `: ${approveCommand(release, name, revision)}` : ''}`;
    return state === 'running' ? `Step ${name}${reason ? `: ${reason}` : ' is running'}` : [];
  });
  return listSome(waits) || (reason ?? 'Running');
}

function successEventOf(
  result: Result,
  { cause }: RunAnnotation,
  { verb }: DesiredState,
): { reason: string; message: string } {
  const kept = result.kept?.length ? `. Kept: ${listSome(result.kept, 10)}` : '';
  if (verb === 'destroy') return { reason: 'Destroyed', message: `Destroyed the release${kept}` };
  const message = `Revision ${result.revision} is ${result.changed ? 'deployed' : 'up to date'}${kept}`;
  return { reason: cause === 'drift' ? 'Repaired' : 'Deployed', message };
}

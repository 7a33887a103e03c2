import type { StartOptions } from '../client/client.js';
import type { RunHandle } from '../client/handle.js';
import { idPrefixOf } from '../client/runs.js';
import { ignoring } from '../kube/errors.js';
import { refOf } from '../protocol/objects.js';
import { formatProblem, messageOf } from '../protocol/problems.js';
import type { Progress } from '../protocol/progress.js';
import { listSome } from '../protocol/text.js';
import type { DeployResult, DestroyResult, RunOptions } from '../protocol/workflows.js';
import { holderOf } from '../release/lock.js';
import { attemptOf, ended, nextAttempt, type Attempt } from './attempt.js';
import { faultOf, isRefusal } from './faults.js';
import type { Resource } from './resource.js';

type Result = Partial<DeployResult & DestroyResult>;

/** What a resource asks for now. */
export interface Goal {
  verb: 'deploy' | 'destroy';
  digest: string;
  secrets: string[];
  start(request: RunOptions & StartOptions): Promise<RunHandle<Result>>;
}

interface Following {
  id: string;
  run?: RunHandle<Result>;
  since?: number;
  end?: { result?: Result; error?: unknown };
}

const BRIEF_MS = 900;

/** Starts and follows one resource's runs. All that it remembers can be found again from the resource. */
export class Runner {
  private following?: Following;

  constructor(
    private readonly resource: Resource,
    private readonly wake: () => void,
  ) {}

  /** Takes one step towards a goal, and never waits for a run. */
  async pursue(goal: Goal): Promise<Attempt> {
    const { resource } = this;
    const last = attemptOf(resource.object);
    const next = nextAttempt(last, goal.digest, resource.context, Date.now());
    if (next === last) return last.endedAt ? last : this.follow(last, goal);
    // The holder of the lock is superseded, and only by a valid input. Any other could start after its successor.
    if (last && !last.endedAt && this.idOf(last) !== (await this.holder())) await this.cancel(this.idOf(last));
    await resource.setAttempt(next);
    if (next.cause !== 'drift') {
      const reason = goal.verb === 'deploy' ? 'Deploying' : 'Destroying';
      const message = `${reason}${next.cause === 'retry' ? ' again' : ''}, in workflow ${this.idOf(next)}`;
      await resource.announce({ reason, message, occasion: next.id });
    }
    this.wake();
    return next;
  }

  /** Stops the resource's runs and forgets them, so that the next goal starts one at once. */
  async halt(): Promise<void> {
    const last = attemptOf(this.resource.object);
    if (!last) return;
    const holder = await this.holder();
    if (holder?.startsWith(this.idOf({ id: '' }))) await this.cancel(holder);
    if (!last.endedAt) await this.cancel(this.idOf(last));
    await this.resource.setAttempt(undefined);
  }

  /** What a run is doing, if it is open. A look for drift is mentioned only if it takes a while. */
  async activity({ id, cause, endedAt }: Attempt): Promise<string | undefined> {
    if (endedAt) return undefined;
    const { run, since = Infinity } = this.following?.id === id ? this.following : {};
    if (!run || Date.now() - since < BRIEF_MS) return cause === 'drift' ? undefined : 'Starting';
    return run.progress().then(describe, () => 'Waiting for a worker');
  }

  private async follow(attempt: Attempt, goal: Goal): Promise<Attempt> {
    const { resource } = this;
    if (this.following?.id !== attempt.id) this.following = await this.attach(attempt, goal);
    if (!this.following.end) return attempt;
    const { result, error } = this.following.end;
    const fault = result ? undefined : faultOf(error, goal.secrets);
    const over = ended(attempt, fault, Date.now());
    await resource.setAttempt(over);
    resource.context.onRunEnded(resource.object.kind, fault?.reason ?? 'Succeeded');
    const occasion = attempt.id;
    if (fault) await resource.announce({ ...fault, isWarning: true, occasion });
    else if (result && (attempt.cause !== 'drift' || result.changed)) {
      await resource.announce({ ...summaryOf(result, attempt, goal), occasion });
      const warnings = result.warnings?.map(formatProblem).join('\n');
      const { message } = faultOf(warnings, goal.secrets);
      if (warnings) await resource.announce({ reason: 'Warnings', message, isWarning: true, occasion });
    }
    return over;
  }

  private async attach(attempt: Attempt, goal: Goal): Promise<Following> {
    const { resource } = this;
    const { client, serviceAccount } = resource.context;
    const workflowId = this.idOf(attempt);
    let run = await client.find<Result>(resource.release, workflowId);
    try {
      // A look for drift must not stop a person's deploy. A fix must not wait for a stuck one.
      const ifBusy = attempt.cause === 'drift' ? 'wait' : 'supersede';
      run ??= await goal.start({ workflowId, once: true, skipWorkerCheck: true, serviceAccount, ifBusy });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { id: attempt.id, end: { error } };
    }
    // Another operator may have moved on, and found nothing to cancel yet.
    const now = await resource.context.kube.get(refOf(resource.object));
    if (!run.info.isAttached && (!now || attemptOf(now)?.id !== attempt.id)) await this.cancel(workflowId);
    const following: Following = { id: attempt.id, run, since: Date.now() };
    void run
      .result()
      .then(
        (result) => (following.end = { result }),
        (error: unknown) => (following.end = { error }),
      )
      .then(this.wake);
    return following;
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
  private idOf({ id }: Pick<Attempt, 'id'>): string {
    return `${idPrefixOf(this.resource.release)}operator.${this.resource.object.metadata.uid?.slice(0, 8)}.${id}`;
  }
}

function describe({ steps, reason }: Progress): string {
  const waits = steps.flatMap(({ name, state, reason }) => {
    if (state === 'approval') return `Step ${name} waits for approval`;
    return state === 'running' ? `Step ${name}${reason ? `: ${reason}` : ' is running'}` : [];
  });
  return listSome(waits) || (reason ?? 'Running');
}

function summaryOf(result: Result, { cause }: Attempt, { verb }: Goal): { reason: string; message: string } {
  const kept = result.kept?.length ? `. Kept: ${listSome(result.kept, 10)}` : '';
  if (verb === 'destroy') return { reason: 'Destroyed', message: `Destroyed the release${kept}` };
  const message = `Revision ${result.revision} is ${result.changed ? 'deployed' : 'up to date'}${kept}`;
  return { reason: cause === 'drift' ? 'Repaired' : 'Deployed', message };
}

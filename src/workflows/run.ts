import { defineSearchAttributeKey } from '@temporalio/common';
import { CancellationScope, isCancellation, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Ending, Identity, Opening, Order, Preview, Scope, Ticket } from '../activities/index.js';
import { runErrorIn, Superseded } from '../protocol/failures.js';
import { messageOf } from '../protocol/problems.js';
import { STAGES } from '../protocol/progress.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT, RELEASE_ATTRIBUTE, releaseLabel, type Verb } from '../protocol/workflows.js';
import { Approvals } from './approvals.js';
import { asCancellation, local, regular } from './calls.js';
import { persevere, type Effort } from './deadline.js';
import { startJanitor } from './janitor.js';
import { runSteps, tracked } from './steps.js';
import { Tracker } from './tracker.js';

/** A worker cannot heartbeat while it parses, so it gets this much longer for each megabyte of input. */
const PARSING_MS_PER_MB = 1000;
/** A repeat of a smaller input is settled by a local activity, which saves it several round trips. */
const LARGEST_QUICK_CHECK = 2 ** 20;

/** The course of a deploy, a rollback or a destroy. They differ in their goal, and in when they delete. */
export class Run {
  readonly tracker = new Tracker();
  order?: Order;
  opening?: Opening;
  private readonly approvals = new Approvals();

  async perform(verb: Verb, target: unknown, options: unknown): Promise<Opening & Partial<Preview>> {
    const identity = await local('Read the request').identify(verb, target, options);
    const { release } = identity;
    const order = (this.order = {
      verb,
      release,
      options: identity.options,
      ...(verb === 'deploy' && { input: target as object }),
    });
    this.tracker.progress.release = release;
    if (identity.isSearchable) {
      upsertSearchAttributes([
        { key: defineSearchAttributeKey(RELEASE_ATTRIBUTE, 'KEYWORD'), value: releaseLabel(release) },
      ]);
    }
    const extraMs = Math.round((identity.inputBytes / 2 ** 20) * PARSING_MS_PER_MB);
    if (order.options.dryRun)
      return regular(`Compare ${releaseLabel(release)} with the cluster`, { extraMs }).preview(order);

    if (verb === 'deploy' && identity.inputBytes <= LARGEST_QUICK_CHECK) {
      const repeat = await local(`Check whether ${releaseLabel(release)} is unchanged`).checkIfUnchanged(order);
      if (repeat) return this.announce(order, repeat);
    }

    let outputs: Opening['outputs'];
    try {
      const opening = await this.open(order, identity, extraMs);
      if (!opening.ticket) return opening;
      outputs = await this.carryOut(order, opening, opening.ticket);
    } catch (thrown) {
      const error = asCancellation(thrown);
      // The janitor and the next run both clean up too, and the first error is the one to report.
      await this.abandon(order, error).catch(() => undefined);
      throw error;
    }
    const opening = this.opening as Opening & { ticket: Ticket };
    await this.close(order, { outcome: 'succeeded' });
    if (opening.deletesNamespace)
      await this.stage(STAGES.namespace, 'deleteNamespace', `Delete Namespace ${release.namespace}`, opening.ticket);
    return { ...opening, outputs };
  }

  private async open(order: Order, { temporalAddress }: Identity, extraMs: number): Promise<Opening> {
    const { tracker } = this;
    const { namespace, workflowId, runId } = workflowInfo();
    const run = {
      temporalAddress,
      temporalNamespace: namespace,
      workflowId,
      runId,
      startedAt: tracker.progress.startedAt,
    };
    const opener = regular(`Check, compare and lock ${releaseLabel(order.release)}`, { extraMs });
    // Side by side, to save a round trip. No helper is created before both have returned.
    const [opening] = await Promise.all([opener.open(order, run), startJanitor(scopeOf(order))]);
    return this.announce(order, opening);
  }

  private announce(order: Order, opening: Opening): Opening {
    const { tracker } = this;
    this.opening = opening;
    const stage = (name: string, summary: string | undefined): void =>
      void (summary && tracker.add({ name, needs: [], summary, state: 'pending' }));
    if (order.verb === 'destroy') stage(STAGES.delete, opening.leaving);
    for (const { name, needs, summary, work } of opening.steps)
      tracker.add({ name, needs, summary, state: work ? 'pending' : 'unchanged' });
    stage(STAGES.helpers, opening.helpers);
    if (order.verb !== 'destroy') stage(STAGES.prune, opening.leaving);
    stage(STAGES.namespace, opening.deletesNamespace && `Namespace ${order.release.namespace}`);
    tracker.progress.revision = opening.revision;
    tracker.warn(opening.warnings);
    tracker.enter('running');
    return opening;
  }

  private async carryOut(
    { verb }: Order,
    { steps, leaving, outputs }: Opening,
    ticket: Ticket,
  ): Promise<Opening['outputs']> {
    const { tracker, approvals } = this;
    if (verb === 'destroy' && leaving) {
      await this.stage(
        STAGES.delete,
        'deleteObjects',
        `${ticket.keepObjects ? 'Let go of' : 'Delete'} ${leaving}`,
        ticket,
      );
    }
    if (ticket.plan) await runSteps(steps, { ticket, tracker, approvals });
    await this.deleteHelpers();
    if (verb !== 'destroy' && leaving) await this.stage(STAGES.prune, 'deleteObjects', `Prune ${leaving}`, ticket);
    return verb === 'destroy' ? {} : (outputs ?? (await local('Read the outputs').readOutputs(ticket)));
  }

  private stage(step: string, activity: Effort['activity'], summary: string, ticket: Ticket): Promise<void> {
    const timeoutMs = toMilliseconds(this.order?.options.timeout ?? DEFAULT_TIMEOUT);
    return tracked(step, this.tracker, () =>
      persevere({ activity, summary, task: { ticket, step }, timeoutMs }, this.tracker),
    );
  }

  private async deleteHelpers(): Promise<void> {
    const { helpers, ticket } = this.opening ?? {};
    const stage = this.tracker.progress.steps.find(({ name }) => name === STAGES.helpers);
    if (!ticket || stage?.state !== 'pending') return;
    const remove = (): Promise<unknown> => regular(`Delete helpers: ${helpers}`).deleteHelpers(ticket);
    await CancellationScope.nonCancellable(() => tracked(STAGES.helpers, this.tracker, remove));
  }

  private async abandon(order: Order, error: unknown): Promise<void> {
    await this.deleteHelpers().catch(() => undefined);
    const message = isCancellation(error) ? undefined : messageOf(runErrorIn(error) ?? error).split('\n')[0];
    await this.close(order, { outcome: outcomeOf(error), message });
  }

  private async close(order: Order, ending: Pick<Ending, 'outcome' | 'message'>): Promise<void> {
    this.tracker.enter('closing');
    const { runId } = workflowInfo();
    const whole = {
      ...scopeOf(order),
      ...ending,
      runId,
      ticket: this.opening?.ticket,
      keepRevisions: order.options.keepRevisions,
    };
    // Never local: local activities just before it would share its workflow task, and run again without the lock.
    await CancellationScope.nonCancellable(() =>
      regular(`Record the outcome (${ending.outcome}), and unlock`).close(whole),
    );
  }
}

export function outcomeOf(error: unknown): Ending['outcome'] {
  if (isCancellation(error)) return 'cancelled';
  return runErrorIn(error) instanceof Superseded ? 'superseded' : 'failed';
}

function scopeOf({ release, options: { serviceAccount } }: Order): Scope {
  return { release, serviceAccount };
}

import { CancellationScope, condition } from '@temporalio/workflow';
import type { RunContext, RunOutline } from '../engine/contract.js';
import type { Approval, ApprovalReply, ApprovalRequest } from '../protocol/approvals.js';
import { stillWaiting } from '../protocol/commands.js';
import { messageOf } from '../protocol/problems.js';
import { APPROVE_UPDATE } from '../protocol/workflows.js';
import { local } from './activities.js';
import { APPROVAL_USAGE, checkApproval, readApproval, withStepOf, type Gates } from './approval-rules.js';
import { handleCommands, type Command } from './commands.js';
import type { ProgressTracker } from './progress.js';
import { WaitMarker } from './search-attributes.js';
import { isCurrentRelease } from './versions.js';
import { waitWith } from './waiting.js';

/** An update that comes while the run is opening waits this long, so that it can be checked before it is answered. */
const OPENING_MS = 3000;

export class Approvals {
  waits?: WaitMarker;
  private readonly given = new Map<string, Approval>();
  private readonly waiting = new Set<string>();
  /** Approvals that came before the run knew its steps and its revision. */
  private readonly early: ApprovalRequest[] = [];
  private gates?: Gates;

  constructor(private readonly progress: ProgressTracker) {
    const approve: Command = {
      description: `Approves a step, and replies. Takes ${APPROVAL_USAGE}`,
      check: (given) => checkApproval(withStepOf(readApproval(given), this.gates), this.gates, [...this.waiting]),
      perform: (given, as) => (as === 'update' ? this.onUpdate(given) : this.accept(readApproval(given))),
    };
    handleCommands({ [APPROVE_UPDATE]: approve }, (reason) => progress.ignore(reason));
  }

  plan({ revision, steps }: RunOutline): void {
    const gated = steps.filter(({ work }) => work?.approval !== undefined);
    this.gates = {
      revision,
      steps: steps.flatMap((step) => step.phases ?? step).map(({ name }) => name),
      gated: gated.map(({ name }) => name),
    };
    for (const request of this.early.splice(0)) this.takeEarly(request);
  }

  /** Returns when the step is approved, and that is on record. `onAsk` is called if it was not approved in advance. */
  async of(step: string, context: RunContext, onAsk: () => void): Promise<void> {
    const scope = new CancellationScope();
    const activityId = isCurrentRelease() ? `approval-${step}` : undefined;
    // The activity is there to renew the lock, and to notice if another run wants it.
    const hold = (): Promise<unknown> =>
      waitWith(`Wait for approval of ${step}`, { isAbandoned: true, activityId }, (activities, phase) =>
        activities.awaitApproval(context, step, phase),
      );
    let holding: Promise<unknown> | undefined;
    try {
      if (!this.given.has(step)) {
        this.waiting.add(step);
        this.waits?.set('approval');
        onAsk();
        await scope.run(() => Promise.race([condition(() => this.given.has(step)), (holding = hold())]));
      }
      const approval = this.given.get(step);
      // Without one, the activity was completed for an update whose worker then died, so it is on record already.
      if (!approval || !isCurrentRelease()) return;
      const recording = local(`Record the approval of ${step}`).recordApproval(
        context,
        approval,
        holding && activityId,
      );
      if (await recording) await holding;
    } finally {
      scope.cancel();
      this.waiting.delete(step);
      if (this.waiting.size === 0) this.waits?.set(undefined);
    }
  }

  private async onUpdate(given: unknown): Promise<ApprovalReply> {
    if (!this.gates) await condition(() => this.gates !== undefined, OPENING_MS);
    return this.accept(readApproval(given));
  }

  private takeEarly(request: ApprovalRequest): void {
    try {
      this.accept(request);
    } catch (error) {
      this.progress.ignore(messageOf(error));
    }
  }

  private accept(given: ApprovalRequest): ApprovalReply {
    const { gates, waiting } = this;
    const request = withStepOf(given, gates);
    checkApproval(request, gates, [...waiting]);
    // Without a name it covers only what is waiting now, never a question that has not been asked.
    const steps = request.step === undefined ? [...waiting] : [request.step];
    const names = steps.join(', ');
    const reply = (message: string, inAdvance = false): ApprovalReply => ({
      steps,
      revision: gates?.revision,
      inAdvance,
      message: message + stillWaiting([...waiting].filter((step) => !this.given.has(step))),
    });
    if (!gates) {
      this.early.push(request);
      return reply(
        `Approved ${names} in advance. The run has yet to find its steps and revision, and ignores this if they differ.`,
        true,
      );
    }
    if (!steps.some((step) => gates.gated.includes(step)))
      return reply(`Step ${names} needs no approval in revision ${gates.revision}.`);
    const fresh = steps.filter((step) => !this.given.has(step));
    if (fresh.length === 0) return reply(`Step ${names} of revision ${gates.revision} was approved already.`);
    const inAdvance = !fresh.some((step) => waiting.has(step));
    for (const step of fresh) {
      const approval = {
        step,
        by: request.by,
        comment: request.comment,
        at: new Date().toISOString(),
        ...(inAdvance && { inAdvance }),
      };
      this.given.set(step, approval);
      this.progress.approve(approval);
    }
    return reply(
      `Approved ${names} of revision ${gates.revision}${inAdvance ? ', in advance: it has not asked yet' : ''}.`,
      inAdvance,
    );
  }
}

import { formatProblem, type Problem } from '../../protocol/problems.js';
import { payloadOf, type Verb } from '../../protocol/workflows.js';
import { MORE_FINDINGS, type QueryOf, type Question, type Questions } from '../contract.js';
import { inAnyNamespace } from '../text.js';
import { asReason, targetRefOf, workflowIdFor, type Finding, type RolloutState, type Target } from './state.js';

/** What the rules want done. The workflow does it, and reports back with events. */
export type Effect =
  | { kind: 'ask'; target: string; id: number; taskQueue: string; question: Question; query: QueryOf<Question> }
  | { kind: 'start'; target: string; id: number; taskQueue: string; workflowId: string; verb: Verb; payload: object }
  | { kind: 'cancel'; workflowId: string }
  | { kind: 'notify'; about: 'approval' | 'hold' | 'end' };

const MOST_FINDINGS = 100;

/** The work on one event. The rules change its copy of the state, and replace whatever lies deeper than a target. */
export class Turn {
  readonly state: RolloutState;
  readonly effects: Effect[] = [];
  /** When the rules next have something to do, if nothing happens before. */
  wakeAt = Infinity;

  constructor(
    before: RolloutState,
    readonly now: number,
  ) {
    const [targets, waves] = [before.targets.map((each) => ({ ...each })), before.waves.map((each) => ({ ...each }))];
    this.state = { ...before, targets, waves };
  }

  /** Whether a time has come. If not, there will be a turn when it does. */
  hasReached(time: number): boolean {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }

  ask<Name extends Question>(
    target: Target,
    question: Name,
    query: Questions[Name][0],
    notes: { creditMs?: number; isLast?: boolean } = {},
  ): void {
    const id = ++this.state.lastId;
    target.asking = { id, question, at: this.now, ...notes };
    const { name, taskQueue } = target;
    this.effects.push({
      kind: 'ask',
      target: name,
      id,
      taskQueue,
      question,
      query: { ...targetRefOf(this.state, target), ...query },
    });
  }

  start(target: Target, verb: Verb, subject: object, options: object): void {
    const id = ++this.state.lastId;
    Object.assign(target, { run: { id, verb, since: this.now }, asking: undefined });
    const { name, taskQueue } = target;
    const workflowId = workflowIdFor(this.state, target, { verb });
    this.effects.push({
      kind: 'start',
      target: name,
      id,
      taskQueue,
      workflowId,
      verb,
      payload: payloadOf(verb, subject, options),
    });
  }

  cancel(target: Target): void {
    const { run } = target;
    if (!run || run.isCancelled) return;
    target.run = { ...run, isCancelled: true, since: this.now, askedAt: undefined };
    this.effects.push({ kind: 'cancel', workflowId: workflowIdFor(this.state, target, run) });
  }

  fail(target: Target, reason: string): void {
    Object.assign(target, { state: 'failed', reason: asReason(reason), watch: undefined });
    this.cancel(target);
  }

  notify(about: (Effect & { kind: 'notify' })['about']): void {
    const isSaid = this.effects.some((each) => each.kind === 'notify' && each.about === about);
    if (this.state.surroundings.notifies && !this.state.isDryRun && !isSaid)
      this.effects.push({ kind: 'notify', about });
  }

  note(list: 'problems' | 'warnings', found: Problem, target?: Target): void {
    const all = this.state[list];
    const find = (problem: Problem): Finding | undefined =>
      all.find((each) => formatProblem(each.problem) === formatProblem(problem));
    const problem = all.length < MOST_FINDINGS || find(found) ? found : MORE_FINDINGS;
    const known = find(problem);
    const own = target ? [this.state.targets.indexOf(target)] : [];
    const finding = { problem, targets: [...new Set([...(known?.targets ?? []), ...own])] };
    this.state[list] = known ? all.map((each) => (each === known ? finding : each)) : [...all, finding];
  }

  warnOf(target: Target, warnings: Problem[] = []): void {
    for (const warning of inAnyNamespace(warnings, target.release.namespace)) this.note('warnings', warning, target);
  }
}

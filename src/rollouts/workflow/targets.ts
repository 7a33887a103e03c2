import { executeChild, isCancellation, ParentClosePolicy } from '@temporalio/workflow';
import { runErrorIn } from '../../protocol/failures.js';
import { distinct, messageOf, refuseAny, type Problem } from '../../protocol/problems.js';
import {
  payloadOf,
  releaseLabel,
  undoOptionsOf,
  WORKFLOW_TASK_TIMEOUT_MS,
  type DeployResult,
} from '../../protocol/workflows.js';
import { byTargets, inputFor, isUnreachable, type Unreachable, type Validation } from '../protocol.js';
import { ask, GaveUp, unlessEnding, untilAnswered, whileReachable } from './clusters.js';
import type { RolloutRun } from './run.js';
import { asReason, idPrefixOf, type RolloutState, type Target } from './state.js';

/** Validates every target that can be reached, and only then pins them. Throws `InvalidInput`. */
export async function prepareTargets(run: RolloutRun): Promise<void> {
  const { state } = run;
  const available = state.targets.filter(({ unavailable }) => !unavailable);
  const answers = (await unlessEnding(state, () => validate(state, available))) ?? [];
  const problems = named(answers, 'problems');
  refuseAny(problems);

  for (const [target, answer] of answers) if (!isUnreachable(answer)) target.validatedRevision = answer.revision;
  const valid = answers.flatMap(([target, answer]) => (isUnreachable(answer) ? [] : [target]));
  const pins = state.isDryRun ? [] : await ask(state, 'pinTargets', valid);
  for (const [target, answer] of pins) if (!isUnreachable(answer)) target.isPrepared = true;
  const warnings: Problem[] = [];
  for (const [target, answer] of [...answers, ...pins]) {
    if (!isUnreachable(answer)) continue;
    target.reason = asReason(answer.unreachable);
    warnings.push({ message: `target ${target.name} will be validated when its wave begins: ${target.reason}` });
  }
  for (const target of state.targets) if (target.unavailable) target.reason = asReason(target.unavailable);
  state.warnings = distinct([...warnings, ...named(answers, 'warnings')]);
  state.isValidated = true;
  run.changed();
}

export async function deployTarget(run: RolloutRun, target: Target): Promise<void> {
  const { state } = run;
  const report = (reason?: string): void => run.update(target, { reason: reason && asReason(reason) });
  run.update(target, { state: 'deploying', reason: undefined });
  try {
    const { revision, changed } = await run.workOn(target, async () => {
      if (target.unavailable) throw new Error(target.unavailable);
      if (!target.isPrepared) await prepareLate(state, target, report);
      target.mayHaveChanged = true;
      const payload = payloadOf('deploy', inputFor(target, state.source), target.options);
      return runChild(state, target, 'deploy', payload, report);
    });
    if (changed) warnIfReplaced(state, target, revision - 1);
    run.update(target, { state: 'ready', reason: undefined, revision, mayHaveChanged: changed });
  } catch (error) {
    if (error instanceof GaveUp) target.wasUnreachable = true;
    // Someone may also cancel the child itself, and then the target is not where the next wave needs it.
    const isOurs = isCancellation(error) && state.ending !== undefined;
    run.update(
      target,
      isOurs ? { state: 'cancelled', reason: undefined } : { state: 'failed', reason: reasonOf(error) },
    );
  }
}

/** Takes a target back to the revision that it had before, unless someone has deployed to it since. */
export async function undoTarget(run: RolloutRun, target: Target): Promise<void> {
  const { state } = run;
  const report = (reason?: string): void =>
    run.update(target, { undo: { state: 'running', reason: reason && asReason(reason) } });
  report();
  try {
    const undo = await run.workOn(target, async (): Promise<Target['undo']> => {
      const decision = await untilAnswered(target, () => ask(state, 'planUndo', [target]), report);
      target.wasUnreachable = undefined;
      if ('state' in decision) return decision;
      warnIfReplaced(state, target, decision.to);
      const note = `Undoes Rollout ${state.name}`;
      const options = { ...undoOptionsOf(target.options), note, from: decision.from, revision: decision.to };
      const { revision } = await runChild(
        state,
        target,
        'rollback',
        payloadOf('rollback', target.release, options),
        report,
      );
      return { state: 'rolled-back', to: decision.to, revision };
    });
    run.update(target, { undo });
  } catch (error) {
    run.update(target, { undo: { state: 'failed', reason: reasonOf(error) } });
  }
}

/** A pin that stays behind keeps one input and one revision, until the next Rollout replaces it. */
export async function unpinTargets({ state }: RolloutRun): Promise<void> {
  const pinned = state.targets.filter(({ isPrepared, wasUnreachable }) => isPrepared && !wasUnreachable);
  await ask(state, 'unpinTargets', pinned);
}

function warnIfReplaced(state: RolloutState, { name, validatedRevision = Infinity }: Target, revision: number): void {
  if (revision <= validatedRevision) return;
  const message = `target ${name}: someone deployed revision ${revision} after this Rollout began, and it has been replaced`;
  state.warnings = distinct([...state.warnings, { message }]);
}

async function prepareLate(state: RolloutState, target: Target, report: (reason: string) => void): Promise<void> {
  const { problems } = await untilAnswered(target, () => validate(state, [target]), report);
  refuseAny(problems);
  await untilAnswered(target, () => ask(state, 'pinTargets', [target]), report);
  target.isPrepared = true;
}

function validate(state: RolloutState, targets: Target[]): Promise<[Target, Validation | Unreachable][]> {
  return ask(state, 'validateTargets', targets, { source: state.source });
}

function runChild(
  state: RolloutState,
  target: Target,
  verb: 'deploy' | 'rollback',
  payload: object,
  report: (reason?: string) => void,
): Promise<DeployResult> {
  const child = executeChild(verb, {
    args: [payload],
    workflowId: idPrefixOf(state, target) + verb,
    taskQueue: target.taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    staticSummary: `${verb} ${releaseLabel(target.release)} (${target.name})`,
  }) as Promise<DeployResult>;
  return whileReachable(state, target, child, report);
}

function named(answers: [Target, Validation | Unreachable][], list: 'problems' | 'warnings'): Problem[] {
  return byTargets(answers.map(([{ name }, answer]) => [name, isUnreachable(answer) ? [] : answer[list]]));
}

function reasonOf(error: unknown): string {
  if (isCancellation(error)) return 'its run was cancelled';
  let cause = runErrorIn(error) ?? error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  return asReason(messageOf(cause));
}

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { ACTIONS, apply, isStoredInput, parseRequest } from '../engine/index.js';
import type {
  Action,
  ActionInput,
  ActionResult,
  Engine,
  Preview,
  RunContext,
  RunOutcome,
  RunOutline,
  RunRequest,
} from '../engine/index.js';
import type { RunRef } from '../protocol/failures.js';
import type { Problem } from '../protocol/problems.js';
import type { Verb } from '../protocol/workflows.js';
import { asActivity, asActivityOf } from './context.js';

export type {
  ActionInput,
  ActionResult,
  Preview,
  RunContext,
  RunOutcome,
  RunOutline,
  RunRequest,
  Scope,
  StepAction,
  StepOutline,
  StepWork,
} from '../engine/index.js';

export interface Dependencies {
  engine: Engine;
  temporalAddress: string;
  /** Whether the Temporal namespace has our search attribute. */
  isSearchable: () => Promise<boolean>;
}

/** A validated request, with what a workflow cannot find out for itself. */
export interface Identity extends Omit<RunRequest, 'input'> {
  temporalAddress: string;
  isSearchable: boolean;
  inputBytes: number;
  /** The run's ID when it began. A reset gives it another, and replays this one. Absent in the first release. */
  runId?: string;
}

/** The names are those that the history shows. */
export interface Activities {
  identify(verb: Verb, target: unknown, options: unknown): Promise<Identity>;
  preview(request: RunRequest): Promise<Preview>;
  checkIfUnchanged(request: RunRequest): Promise<RunOutline | undefined>;
  open(request: RunRequest, run: RunRef): Promise<RunOutline>;
  awaitApproval(context: RunContext): Promise<void>;
  deleteHelpers(context: RunContext): Promise<{ deleted: number; warnings?: Problem[] }>;
  readOutputs(context: RunContext): Promise<Record<string, unknown>>;
  close(outcome: RunOutcome): Promise<Problem[] | undefined>;
}

/** Each of the engine's actions is an activity of this type. */
export type ActionActivity = (input: ActionInput) => Promise<ActionResult>;

/** These have their step's name in their own, so they cannot be registered. */
const FIRST_APPLY = /^(apply|createHelper) /;

export function createActivities({ engine, temporalAddress, isSearchable }: Dependencies): object {
  const activities: Activities = {
    identify: (verb, target, options) =>
      asActivity(undefined, async () => ({
        ...parseRequest(verb, target, options),
        temporalAddress,
        runId: Context.current().info.workflowExecution?.runId,
        isSearchable: await isSearchable(),
        inputBytes: Number(isStoredInput(target) && target.bytes) || 0,
      })),
    preview: (request) => asActivity(undefined, (call) => engine.preview(request, call)),
    checkIfUnchanged: (request) => asActivity(undefined, () => engine.openRepeat(request)),
    open: (request, run) => asActivityOf(run, undefined, (call) => engine.open(request, run, call)),
    awaitApproval: (context) => asActivityOf(context, undefined, (call) => engine.holdLock(context, call)),
    deleteHelpers: (context) => asActivity(undefined, (call) => engine.deleteHelpers(context, call)),
    readOutputs: (context) => asActivity(undefined, (call) => engine.readOutputs(context, call)),
    close: (outcome) => asActivity(undefined, (call) => engine.finalize(outcome, call)),
  };
  const activityOf =
    (action: Action): ActionActivity =>
    (input) =>
      asActivityOf(input.ticket, input.step, (call) => engine.act(action, input, call));
  // Temporal calls `default` for any name that is not registered.
  const unregistered: ActionActivity = (input) => {
    const { activityType } = Context.current().info;
    if (FIRST_APPLY.test(activityType)) return activityOf(apply)(input);
    // Retryable, since a newer worker on the queue may know it.
    throw ApplicationFailure.retryable(`this worker has no activity "${activityType}"; upgrade it`, 'Transient');
  };
  const actions = Object.fromEntries(ACTIONS.map((action) => [action.activity, activityOf(action)]));
  return { ...activities, ...actions, default: unregistered };
}

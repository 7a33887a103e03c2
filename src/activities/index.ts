import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { apply } from '../engine/actions/apply.js';
import type { Action } from '../engine/actions/attempt.js';
import { attemptAll } from '../engine/actions/crowd.js';
import { ACTIONS } from '../engine/actions/index.js';
import type {
  ActionInput,
  ActionResult,
  CallOptions,
  Cleanup,
  CrowdInput,
  Preview,
  RunContext,
  RunLookup,
  RunOutcome,
  RunOutline,
  RunRequest,
  WatchedRun,
} from '../engine/contract.js';
import type { Engine } from '../engine/engine.js';
import { isStoredInput, parseRequest, releaseIn, splitPayload } from '../engine/request.js';
import type { Approval } from '../protocol/approvals.js';
import type { RunRef } from '../protocol/failures.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import type { Notification } from '../protocol/progress.js';
import type { WaitGoesOn, WaitPhase } from '../protocol/waiting.js';
import {
  RELEASE_ATTRIBUTE,
  resourceIn,
  SUMMARY_ATTRIBUTE,
  WAITING_ATTRIBUTE,
  type ReleaseRef,
  type Verb,
} from '../protocol/workflows.js';
import { asActivity, asActivityOf } from './context.js';

export interface ActivityRef {
  workflowId: string;
  runId: string;
  activityId: string;
}

/** What a worker can do to activities from the outside, as a client of Temporal. */
export interface PendingActivities {
  isToStop(activity: ActivityRef): Promise<boolean>;
  /** Returns whether it did. */
  complete(activity: ActivityRef, result: unknown): Promise<boolean>;
}

export interface Dependencies {
  engine: Engine;
  temporalAddress: string;
  temporalNamespace: string;
  /** Those of our search attributes that the Temporal namespace has. */
  searchAttributes: () => Promise<string[]>;
  lookUp: RunLookup;
  pending: PendingActivities;
  post?: (notification: Notification) => Promise<void>;
  /** Is told of the runs that this worker has a part in, and of their ends. */
  orphans: { follow(run: Omit<ActivityRef, 'activityId'>): void; forget(run: { runId: string }): void };
}

/** What a workflow cannot find out about its worker. */
export interface Surroundings {
  temporalAddress: string;
  /** Whether `FalseworkRelease` can be set. */
  isSearchable: boolean;
  /** Whether `FalseworkSummary` can. */
  hasSummaries?: boolean;
  /** Whether `FalseworkWaiting` can. */
  marksWaits?: boolean;
  notifies?: boolean;
}

/** A request that is not valid. It is a result and no failure, so that the run can still be listed under its release. */
export interface Refusal extends Surroundings {
  release?: ReleaseRef;
  problems: Problem[];
}

/** A validated request. */
export interface Identity extends Omit<RunRequest, 'input'>, Surroundings {
  inputBytes: number;
  /** The run's ID when it began. A reset gives it another, and replays this one. Absent in the first release. */
  runId?: string;
}

/** The names are those that the history shows. */
export interface Activities {
  identify(verb: Verb, payload: unknown, second: unknown): Promise<Identity | Refusal>;
  preview(request: RunRequest): Promise<Preview>;
  checkIfUnchanged(request: RunRequest): Promise<RunOutline | undefined>;
  open(request: RunRequest, run: RunRef, phase?: WaitPhase): Promise<RunOutline | WaitGoesOn>;
  /** The first try of a crowd's steps. Its results are in their order. */
  applyTogether(input: CrowdInput): Promise<ActionResult[]>;
  /** Holds the lock until `recordApproval` completes it from the outside. */
  awaitApproval(context: RunContext, step?: string, phase?: WaitPhase): Promise<unknown>;
  /** Returns whether it completed the activity of that ID. */
  recordApproval(context: RunContext, approval: Approval, activityId?: string): Promise<boolean>;
  deleteHelpers(context: RunContext): Promise<{ deleted: number; warnings?: Problem[] }>;
  readOutputs(context: RunContext): Promise<Record<string, unknown>>;
  close(outcome: RunOutcome): Promise<Problem[] | undefined>;
  /** Returns nothing, and does nothing, while the run is open. */
  cleanUp(run: WatchedRun): Promise<Cleanup | undefined>;
  postNotification(notification: Notification): Promise<void>;
}

/** Each of the engine's actions is an activity of this type. */
export interface ActionActivity {
  (input: ActionInput): Promise<ActionResult>;
  (input: ActionInput, phase?: WaitPhase): Promise<ActionResult | WaitGoesOn>;
}

/** These have their step's name in their own, so they cannot be registered. */
const FIRST_APPLY = /^(apply|createHelper) /;
const MOST_PROBLEMS = 200;

export function createActivities(dependencies: Dependencies): object {
  const { engine, temporalNamespace, lookUp, pending, post, orphans } = dependencies;
  const asPartOf = <T>(
    run: { runId: string },
    step: string | undefined,
    phase: WaitPhase | undefined,
    task: (call: CallOptions) => Promise<T>,
  ): Promise<T | WaitGoesOn> => {
    const activity = currentActivity();
    orphans.follow({ ...activity, runId: run.runId });
    return asActivityOf(run, step, task, { phase, isToStop: () => pending.isToStop(activity) });
  };
  const activities: Activities = {
    identify: (verb, first, second) => asActivity(undefined, () => identify(verb, first, second, dependencies)),
    preview: (request) => asActivity(undefined, (call) => engine.preview(request, call)),
    checkIfUnchanged: (request) => asActivity(undefined, () => engine.openRepeat(request)),
    open: (request, run, phase) => asPartOf(run, undefined, phase, (call) => engine.open(request, run, call)),
    applyTogether: ({ steps, ...input }) =>
      asPartOf(input.ticket, undefined, undefined, (call) =>
        attemptAll(steps, call, (step, own) => engine.act(apply, { ...input, step }, own)),
      ) as Promise<ActionResult[]>,
    awaitApproval: (context, step = '', phase) =>
      asPartOf(context, step, phase, (call) => engine.holdLock(context, 'waiting for approval', call)),
    recordApproval: async (context, approval, activityId) => {
      await asActivityOf(context, undefined, () => engine.recordApproval(context, approval));
      return Boolean(activityId && (await pending.complete({ ...currentActivity(), activityId }, approval)));
    },
    deleteHelpers: (context) => asActivity(undefined, (call) => engine.deleteHelpers(context, call)),
    readOutputs: (context) => asActivity(undefined, (call) => engine.readOutputs(context, call)),
    close: async (outcome) => {
      const warnings = await asActivity(undefined, (call) => engine.finalize(outcome, call));
      orphans.forget(outcome);
      return warnings;
    },
    cleanUp: (run) =>
      asActivity(undefined, async () => {
        const { workflowId, runId } = run;
        const isOpen = workflowId && (await lookUp({ temporalNamespace, workflowId, runId })) === 'open';
        return isOpen ? undefined : engine.cleanUp(run);
      }),
    postNotification: (notification) =>
      post?.(notification) ??
      Promise.reject(ApplicationFailure.retryable('this worker has no address to notify', 'Transient')),
  };
  const activityOf =
    (action: Action) =>
    (input: ActionInput, phase?: WaitPhase): Promise<ActionResult | WaitGoesOn> =>
      asPartOf(input.ticket, input.step, phase, (call) => engine.act(action, input, call));
  // Temporal calls `default` for any name that is not registered.
  const unregistered = (input: ActionInput): Promise<unknown> => {
    const { activityType } = Context.current().info;
    if (FIRST_APPLY.test(activityType)) return activityOf(apply)(input);
    throw ApplicationFailure.nonRetryable(`this worker has no activity "${activityType}"`, 'InternalError');
  };
  const actions = Object.fromEntries(ACTIONS.map((action) => [action.activity, activityOf(action)]));
  // The runs of 0.2.0 ask for a decision by this name.
  return { ...activities, ...actions, renderChart: actions.decide, default: unregistered };
}

export async function surroundingsOf({
  temporalAddress,
  searchAttributes,
  post,
}: Pick<Dependencies, 'temporalAddress' | 'searchAttributes' | 'post'>): Promise<Surroundings> {
  const attributes = await searchAttributes();
  return {
    temporalAddress,
    isSearchable: attributes.includes(RELEASE_ATTRIBUTE),
    hasSummaries: attributes.includes(SUMMARY_ATTRIBUTE),
    marksWaits: attributes.includes(WAITING_ATTRIBUTE),
    notifies: post !== undefined,
  };
}

async function identify(
  verb: Verb,
  first: unknown,
  second: unknown,
  dependencies: Dependencies,
): Promise<Identity | Refusal> {
  const surroundings = await surroundingsOf(dependencies);
  try {
    const input = resourceIn(first);
    const inputBytes = Number(isStoredInput(input) && input.bytes) || 0;
    const { target, options } = splitPayload(verb, first, second);
    return { ...parseRequest(verb, target, options), ...surroundings, runId: currentActivity().runId, inputBytes };
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    return { ...surroundings, release: releaseIn(verb, first), problems: error.problems.slice(0, MOST_PROBLEMS) };
  }
}

export function currentActivity(): ActivityRef {
  const { workflowExecution, activityId } = Context.current().info;
  return { workflowId: workflowExecution?.workflowId ?? '', runId: workflowExecution?.runId ?? '', activityId };
}

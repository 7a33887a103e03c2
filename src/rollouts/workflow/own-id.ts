import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  ParentClosePolicy,
  startChild,
  upsertMemo,
  workflowInfo,
  type ChildWorkflowHandle,
  type Workflow,
} from '@temporalio/workflow';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/workflows.js';
import { waitWith } from '../../workflows/waiting.js';
import type { Queued, RolloutRequest } from '../contract.js';
import { rolloutId, type RolloutMemo, type RolloutProgress } from '../protocol.js';
import type { RolloutState } from '../rules/state.js';
import type { RolloutActivities, TurnVerdict } from '../worker/activities.js';
import { isAlreadyStarted, type Driver } from './driver.js';
import type { Mailbox } from './mailbox.js';

// A Rollout runs under its name's own workflow ID, where Temporal admits one at a time and the CLI finds it. One that
// was started under another ID, from Temporal's UI or in order to queue, goes on as its own child.

type Child = ChildWorkflowHandle<Workflow>;

export async function runAsChild(request: RolloutRequest, input: unknown, mailbox: Mailbox): Promise<RolloutProgress> {
  const child = await startUnderOwnId(request.name, input);
  if (!child) {
    const message = `Rollout ${request.name} is running already, as workflow ${rolloutId(request.name)}. Wait for it, cancel it, or set the option ifBusy to wait or supersede.`;
    throw ApplicationFailure.create({ type: 'RolloutBusy', message, nonRetryable: true });
  }
  mailbox.forwardTo(child, request);
  return resultOfChild(child);
}

/** Validates first, so that a bad input supersedes nobody. Gives nothing if the Rollout ends before its turn. */
export async function runInTurn(driver: Driver, mailbox: Mailbox): Promise<RolloutProgress | undefined> {
  const runUntil = (isDone: () => unknown): Promise<void> =>
    CancellationScope.nonCancellable(() => driver.runUntil(() => Boolean(driver.state.ending ?? isDone())));
  await runUntil(() => driver.state.isValidated);

  while (!driver.state.ending) {
    const wait: { verdict?: TurnVerdict } = {};
    const waiting = new CancellationScope();
    // If the wait fails, the ID is tried all the same.
    void waiting
      .run(() => awaitTurn(driver.state))
      .catch(() => ({}))
      .then((verdict) => (wait.verdict = verdict));
    await runUntil(() => wait.verdict);
    waiting.cancel();
    if (wait.verdict?.supersededBy) driver.dispatch({ kind: 'superseded', by: wait.verdict.supersededBy });
    if (driver.state.ending) break;

    mailbox.hold();
    const child = await startUnderOwnId(driver.state.name, { continued: afresh(driver.state) }, workflowInfo().memo);
    if (child) {
      upsertMemo({ runsAs: { workflowId: child.workflowId, runId: child.firstExecutionRunId } } satisfies RolloutMemo);
      mailbox.forwardTo(child, driver.state);
      return resultOfChild(child);
    }
    mailbox.deliverTo(driver);
  }
  return undefined;
}

function awaitTurn({ name, targets, startedAt, ifBusy, coalesce }: RolloutState): Promise<TurnVerdict> {
  const queued: Queued = {
    name,
    startedAt,
    namespaces: targets.map(({ release }) => release.namespace),
    supersedes: ifBusy === 'supersede' || coalesce !== undefined,
    coalesce: ifBusy === 'supersede' ? undefined : coalesce,
  };
  return waitWith<TurnVerdict>(
    `Wait for the Rollouts ${name} that came earlier`,
    { isAbandoned: true },
    (activities, phase) => (activities as unknown as RolloutActivities).awaitTurn(queued, phase),
  );
}

/** The Rollouts before it have changed what the targets hold. */
function afresh(state: RolloutState): RolloutState {
  const targets = state.targets.map((target) => ({
    ...target,
    surveyedAt: undefined,
    base: undefined,
    lost: undefined,
  }));
  return { ...state, targets, warnings: [], isQueued: undefined, isValidated: undefined };
}

async function startUnderOwnId(
  name: string,
  input: unknown,
  memo?: Record<string, unknown>,
): Promise<Child | undefined> {
  try {
    return await startChild('rollout', {
      args: [input],
      workflowId: rolloutId(name),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      staticSummary: `rollout ${name}`,
      memo,
    });
  } catch (error) {
    if (isAlreadyStarted(error)) return undefined;
    throw error;
  }
}

function resultOfChild(child: Child): Promise<RolloutProgress> {
  return child.result().catch((error: unknown) => {
    throw error instanceof ChildWorkflowFailure ? (error.cause ?? error) : error;
  }) as Promise<RolloutProgress>;
}

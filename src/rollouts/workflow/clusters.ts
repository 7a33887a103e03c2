import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  condition,
  isCancellation,
  proxyActivities,
  sleep,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { TargetActivities, TargetBatch } from '../worker/activities.js';
import { messageOf } from '../../protocol/problems.js';
import { isUnreachable, type TargetRef, type Unreachable } from '../protocol.js';
import { formatDuration, listSome } from '../../protocol/text.js';
import { idPrefixOf, timeoutOf, type RolloutState, type Target } from './state.js';

// A Rollout reaches each cluster only through the worker on that cluster's task queue.

export type Answer<Name extends keyof TargetActivities> = Awaited<ReturnType<TargetActivities[Name]>>[number];

/** A target's cluster or worker did not answer within the target's timeout. */
export class GaveUp extends Error {}

/** A heartbeat must outlast the parsing of this many Plans. */
const BATCH = { size: 50, heartbeatMs: 10_000 };
const WORKER_WAIT_MS = { shortest: 5000, longest: 15_000 };
const TRIES_PER_TIMEOUT = 10;

/** Runs an activity for some targets, in batches by task queue, and pairs each target with its answer. */
export async function ask<Name extends keyof TargetActivities>(
  state: RolloutState,
  name: Name,
  targets: Target[],
  more: Omit<TargetBatch, 'targets'> = {},
): Promise<[Target, Answer<Name>][]> {
  const askBatch = async ([taskQueue, batch]: [string, Target[]]): Promise<[Target, Answer<Name>][]> => {
    const { shortest, longest } = WORKER_WAIT_MS;
    const activities = proxyActivities<TargetActivities>({
      taskQueue,
      summary: listSome(batch.map((target) => target.name)),
      scheduleToStartTimeout: Math.max(shortest, Math.min(longest, ...batch.map(timeoutOf))),
      startToCloseTimeout: '10 minutes',
      heartbeatTimeout: BATCH.heartbeatMs,
      retry: { initialInterval: 100, maximumAttempts: 5 },
      cancellationType: ActivityCancellationType.TRY_CANCEL,
    });
    const input = { ...more, targets: batch.map((target) => refOf(state, target, name)) };
    const activity = activities[name] as (batch: TargetBatch) => Promise<unknown[]>;
    const answers = await activity(input).catch((error: unknown) => {
      if (isCancellation(error)) throw error;
      return batch.map((): Unreachable => ({ unreachable: causeOf(error, taskQueue) }));
    });
    return batch.map((target, index) => [target, answers[index] as Answer<Name>]);
  };
  return (await Promise.all(batchesOf(targets).map(askBatch))).flat();
}

/** Repeats a question until the target's cluster answers it. Throws `GaveUp` after the target's timeout. */
export async function untilAnswered<T>(
  target: Target,
  question: () => Promise<[Target, T | Unreachable][]>,
  report: (reason: string) => void,
): Promise<T> {
  const timeoutMs = timeoutOf(target);
  // Only the time in which we asked counts, since this workflow's own worker may have been away too.
  for (let waitedMs = 0; ;) {
    const askedAt = Date.now();
    const answer = (await question())[0]?.[1] as T | Unreachable;
    if (!isUnreachable(answer)) return answer;
    waitedMs += Math.min(Date.now() - askedAt, WORKER_WAIT_MS.longest);
    if (waitedMs >= timeoutMs || target.wasUnreachable)
      throw new GaveUp(`unreachable for ${formatDuration(timeoutMs)}: ${answer.unreachable}`);
    report(answer.unreachable);
    await sleep(timeoutMs / TRIES_PER_TIMEOUT);
    waitedMs += timeoutMs / TRIES_PER_TIMEOUT;
  }
}

/** Waits for a child workflow, which would wait for a lost cluster or worker for ever. Throws `GaveUp` instead. */
export async function whileReachable<T>(
  state: RolloutState,
  target: Target,
  child: Promise<T>,
  report: (reason?: string) => void,
): Promise<T> {
  const startedAt = Date.now();
  const probeForEver = async (): Promise<never> => {
    for (;;) {
      // Probes grow rare, so that a deploy which takes days adds few events.
      await sleep(Math.max(Math.min(WORKER_WAIT_MS.longest, timeoutOf(target)), (Date.now() - startedAt) / 2));
      await untilAnswered(target, () => ask(state, 'probeTargets', [target]), report);
      report();
    }
  };
  // A child that has been asked to stop needs its worker for that too, so the probes outlast a cancellation.
  return CancellationScope.nonCancellable(() => {
    const scope = new CancellationScope();
    return scope.run(() => Promise.race([child, probeForEver()])).finally(() => scope.cancel());
  });
}

/** Gives nothing if the Rollout begins to end first. */
export async function unlessEnding<T>(state: RolloutState, work: () => Promise<T>): Promise<T | undefined> {
  const scope = new CancellationScope();
  const ending = (): Promise<undefined> => condition(() => state.ending !== undefined).then(() => undefined);
  return scope.run(() => Promise.race([work(), ending()])).finally(() => scope.cancel());
}

/** Each activity is given only what it reads, since every byte stays in the history. */
function refOf(state: RolloutState, target: Target, activity: keyof TargetActivities): TargetRef {
  const { release, options, input, revision, tallies } = target;
  const ref = { release, idPrefix: idPrefixOf(state, target) };
  if (activity === 'validateTargets' || activity === 'pinTargets') return { ...ref, options, input };
  const { serviceAccount, cluster } = options;
  return { ...ref, options: { serviceAccount, cluster }, revision, tallies };
}

function batchesOf(targets: Target[]): [taskQueue: string, Target[]][] {
  const batches: [string, Target[]][] = [];
  const open = new Map<string, Target[]>();
  for (const target of targets) {
    const batch = open.get(target.taskQueue);
    if (batch && batch.length < BATCH.size) {
      batch.push(target);
    } else {
      const next = [target];
      open.set(target.taskQueue, next);
      batches.push([target.taskQueue, next]);
    }
  }
  return batches;
}

function causeOf(error: unknown, taskQueue: string): string {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  return cause instanceof TimeoutFailure
    ? `no worker answers on task queue "${taskQueue}"`
    : `the worker on task queue "${taskQueue}" failed: ${messageOf(cause)}`;
}

import { mapConcurrently } from '../collections.js';
import { Superseded, type RunRef } from '../protocol/failures.js';
import type { LaterRun, LaterRuns } from './contract.js';
import type { Goal } from './decide/goal.js';
import { followsLaterRuns, ifBusyOf } from './lock-queue.js';
import type { ReleaseAccess } from './release-access.js';

/** A run that found the lock free just before it was taken ends within this time, even if its worker dies. */
const ENDING = { pollMs: 100, longestMs: 5000 };

/**
 * For a run that has just taken the lock. The record cannot tell it of a later run that changed nothing, or deleted the
 * namespace. Such a run marks those in the queue, of whichever Temporal. One that had not queued must ask its own.
 */
export async function refuseIfOvertaken(
  access: ReleaseAccess,
  goal: Goal,
  run: RunRef,
  laterRuns: LaterRuns,
): Promise<void> {
  // A rollback is asked for to undo others, and a Rollout judges for itself what has happened to its targets.
  const asksTemporal = !goal.restoresRevision && !goal.options.partOf;
  const [queued, later] = await Promise.all([
    ifBusyOf(goal) === 'fail' || followsLaterRuns(goal) ? [] : access.queue.read(),
    asksTemporal ? laterRuns(access.release, run) : [],
  ]);
  const first = queued.find(({ runId }) => runId === run.runId)?.overtakenBy ?? (await firstSuccessOf(access, later));
  if (first) throw new Superseded(`A later run, workflow ${first}, went first, so this one did nothing.`);
}

/** Waits until each run has ended, or has met the lock and queued. Returns the workflow ID of one that succeeded. */
async function firstSuccessOf(access: ReleaseAccess, runs: LaterRun[]): Promise<string | undefined> {
  const until = Date.now() + ENDING.longestMs;
  for (let open = runs; open.length > 0 && Date.now() < until;) {
    const queued = new Set((await access.queue.read()).map(({ runId }) => runId));
    const unqueued = open.filter(({ runId }) => !queued.has(runId));
    const successes = await mapConcurrently(unqueued, (run) => run.hasSucceeded());
    if (successes.includes(true)) return unqueued[successes.indexOf(true)]?.workflowId;
    open = unqueued.filter((_, at) => successes[at] === undefined);
    if (open.length > 0) await access.sleep(ENDING.pollMs);
  }
}

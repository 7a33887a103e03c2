import type { Blueprint } from '../plan/blueprint.js';
import type { RunRequest } from './contract.js';
import type { Goal } from './decide/goal.js';
import { decide, type Decision } from './decide/index.js';
import type { DryRuns, Snapshot } from './decide/snapshot.js';
import { dryRun } from './observe/dry-runs.js';
import { readGoal } from './observe/goal.js';
import { takeSnapshot } from './observe/snapshot.js';
import type { ReleaseAccess } from './release-access.js';

export interface PlannedRun {
  goal: Goal;
  snapshot: Snapshot;
  dryRuns: DryRuns;
  decision: Decision;
}

export interface PlanningOptions {
  blueprints: Blueprint[];
  runId?: string;
  /** Tries every write, as a diff needs. */
  isThorough?: boolean;
}

/** Observes and decides, until the API server has tried every write that the decision rests on. It writes nothing. */
export async function planRun(
  access: ReleaseAccess,
  request: RunRequest,
  { blueprints, runId, isThorough }: PlanningOptions,
): Promise<PlannedRun> {
  const current = await access.records.read();
  const history = current.record.revisions.filter(({ run }) => run.runId !== runId);
  const goal = await readGoal(access, request, history, blueprints);
  const snapshot = await takeSnapshot(access, goal, { ...current, history, runId });
  for (let dryRuns: DryRuns = new Map(); ;) {
    const decision = decide(goal, snapshot, dryRuns, { isThorough });
    if (decision.untried.length === 0) return { goal, snapshot, dryRuns, decision };
    dryRuns = new Map([...dryRuns, ...(await dryRun(access, decision.untried))]);
  }
}

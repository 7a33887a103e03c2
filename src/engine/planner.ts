import type { Blueprint } from '../plan/blueprint.js';
import { isSecret, valuesOfSecret } from '../plan/late-values.js';
import { actionsOf } from './actions/index.js';
import { urlProblems } from './checks/requests.js';
import type { RunRequest } from './contract.js';
import type { Goal } from './decide/goal.js';
import { decide, type Decision } from './decide/index.js';
import { outlineOf, sizeProblems } from './decide/outline.js';
import { reviewProblems } from './decide/review.js';
import type { DryRuns, Snapshot } from './decide/snapshot.js';
import type { Masks } from './model/mask.js';
import { dryRun } from './observe/dry-runs.js';
import { readGoal } from './observe/goal.js';
import { readMasks, readOwnersSecrets } from './observe/secrets.js';
import { takeSnapshot } from './observe/snapshot.js';
import type { ReleaseAccess } from './release-access.js';

export interface PlannedRun {
  goal: Goal;
  snapshot: Snapshot;
  dryRuns: DryRuns;
  decision: Decision;
  /** For all that is shown of the decision, which is not masked. */
  masks: Masks;
}

export interface PlanningOptions {
  blueprints: Blueprint[];
  runId?: string;
  /** Tries every write, as a diff needs. */
  isThorough?: boolean;
  /** A write that the caller may not make is then left unchecked, and is no problem. */
  mayOnlyRead?: boolean;
  /** What the worker lets checks fetch. A client does not know. */
  allowedUrls?: string[];
}

/** Observes and decides, until the API server has tried every write that the decision rests on. It writes nothing. */
export async function planRun(
  access: ReleaseAccess,
  request: RunRequest,
  { blueprints, runId, isThorough, mayOnlyRead, allowedUrls }: PlanningOptions,
): Promise<PlannedRun> {
  const current = await access.records.read();
  const history = current.record.revisions.filter(({ run }) => run.runId !== runId);
  const goal = await readGoal(access, request, { ...current, history }, blueprints);
  const snapshot = await takeSnapshot(access, goal, { ...current, history, runId });
  const live = [...snapshot.live.values()];
  const liveSecrets = [...live.filter(isSecret).flatMap(valuesOfSecret), ...(await readOwnersSecrets(access, live))];
  const masks = await readMasks(access, goal.index, history, liveSecrets);
  for (let dryRuns: DryRuns = new Map(); ;) {
    const decision = decide(goal, snapshot, dryRuns, { isThorough });
    // A dry run may have found that an output will change, and its users were tried with the old value.
    if ([...decision.unknown].some((key) => dryRuns.has(key))) {
      dryRuns = new Map([...dryRuns].filter(([key]) => !decision.unknown.has(key)));
      continue;
    }
    if (decision.untried.length === 0) {
      const urls = allowedUrls && goal.isNewInput ? urlProblems(goal.index.plan, allowedUrls) : [];
      const size = sizeProblems(outlineOf(goal, decision, actionsOf));
      const problems = [...reviewProblems(goal, snapshot, decision), ...urls, ...size, ...decision.problems];
      return { goal, snapshot, dryRuns, decision: { ...decision, problems }, masks };
    }
    dryRuns = new Map([...dryRuns, ...(await dryRun(access, decision.untried, mayOnlyRead))]);
  }
}

import { refuse } from '../protocol/problems.js';
import type { Revision } from '../release/record.js';
import { infoOf } from '../release/summaries.js';
import { rollbackKeyOf } from '../rollouts/request.js';
import { rollbackIn } from '../rollouts/worker/records.js';
import type { Deployment } from './places.js';
import { newestRevisionIn, type Present } from './present.js';

/** What a rollback of a release in an environment would do. */
export interface RollbackPlan {
  /** Of the version that it leaves. */
  key: string;
  /** Each has the revision that it returns to, or why it stays as it is. */
  targets: { name: string; to?: number; reason?: string }[];
}

/** Throws `InvalidInput` if no target has a version to return to. */
export function rollbackPlanOf({ release, environment }: Deployment, present: Present): RollbackPlan {
  const lastIf = (isSo: (last: Revision) => unknown): Revision | undefined =>
    newestRevisionIn(present, (all) => all.slice(-1).find(isSo));
  // Neither a hotfix counts, nor a target that has been rolled back already while others have yet to follow.
  const last =
    lastIf(({ version, rollbackTo }) => version && !rollbackTo) ??
    lastIf(({ version }) => version) ??
    newestRevisionIn(present);
  if (!last) refuse(present.outages[0]?.outage ?? `${release.name} does not run in ${environment.name}`);
  const key = rollbackKeyOf(infoOf(last));
  const reached = present.records.map(({ place: { name }, record }) => {
    const plan = rollbackIn(record.revisions, key);
    return typeof plan === 'number' ? { name, to: plan } : { name, reason: plan.reason };
  });
  if (!reached.some(({ to }) => to))
    refuse(`${release.name} has no earlier version in ${environment.name}; "falsework destroy" removes it`);
  return {
    key,
    targets: [
      ...reached,
      ...present.outages.map(({ place: { name }, outage }) => ({
        name,
        reason: `its own worker decides, since ${outage}`,
      })),
    ],
  };
}

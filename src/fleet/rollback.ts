import { unlessNotFound } from '../client/errors.js';
import { mapConcurrently } from '../collections.js';
import { locating } from '../plan/sourced.js';
import { asGiven, refuse, type Problem } from '../protocol/problems.js';
import { count } from '../protocol/text.js';
import type { Revision } from '../release/record.js';
import { infoOf } from '../release/summaries.js';
import type { RolloutHandle } from '../rollouts/client/handle.js';
import type { Rollouts } from '../rollouts/client/index.js';
import type { UndoRequest } from '../rollouts/protocol.js';
import { optionsOfUndo, rollbackKeyOf } from '../rollouts/request.js';
import { rollbackIn } from '../rollouts/worker/records.js';
import { userFor, type FleetAccess } from './access.js';
import { rolloutOf } from './compile.js';
import { rolloutNameOf, type Deployment } from './places.js';
import { newestRevisionIn, readPresent, type Present } from './present.js';

/** What a rollback of a release in an environment would do. */
export interface RollbackPlan {
  /** Of the version that it leaves. */
  key: string;
  /** Each has the revision that it returns to, or why it stays as it is. */
  targets: { name: string; to?: number; reason?: string }[];
}

export async function rollBack(
  fleet: FleetAccess,
  deployment: Deployment,
  request: UndoRequest,
): Promise<RolloutHandle> {
  const places = await fleet.placesOf(deployment);
  return fleet.withContexts(async (contexts) => {
    const rollouts = await fleet.rolloutsFor(places, contexts);
    const { undoing, stopped } = await stopRollouts(rollouts, rolloutNameOf(deployment), request);
    if (undoing) return undoing;

    const present = await readPresent(contexts, deployment, places);
    const withStopped = ({ message }: Problem): Problem => ({
      message:
        stopped > 0 ? `${message}. It has stopped ${count(stopped, 'Rollout')} that had written nothing` : message,
    });
    const { key } = locating(withStopped, () => rollbackPlanOf(deployment, present));
    const rollout = rolloutOf(deployment, places);
    const targets = await mapConcurrently(rollout.spec.targets, async (target) => {
      const { cluster, outage } = await contexts.of(target);
      return { ...target, options: { cluster: outage ? undefined : await cluster.identity(), ...target.options } };
    });
    const resource = { ...rollout, spec: { ...rollout.spec, targets, rollBack: key } };
    const by = request.by ?? (await userFor(places, contexts));
    return (await rollouts.runs()).start(
      { resource, options: optionsOfUndo(request) },
      { by, origin: { locate: asGiven, warnings: [] } },
    );
  });
}

/** Gives the one that was running, if it had begun to write and so has something to undo, and counts the others. */
async function stopRollouts(
  rollouts: Rollouts,
  name: string,
  request: UndoRequest,
): Promise<{ undoing?: RolloutHandle; stopped: number }> {
  const stopped = await rollouts.cancelQueued(name);
  const open = await rollouts.latest(name).catch(unlessNotFound);
  if (!open || !(await open.takesUndo(request))) return { stopped };
  const hasWritten = (await open.progress()).targets.some(
    ({ revision, before, workflowId, undo }) =>
      workflowId ?? undo ?? (revision !== undefined && revision !== before?.revision),
  );
  if (hasWritten) return { undoing: open, stopped };
  await open.result().catch(() => undefined);
  return { stopped: stopped + 1 };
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
    refuse(
      `${release.name} cannot be rolled back in ${environment.name}: ${[...new Set(reached.map(({ reason }) => reason))].join(', or ')}`,
    );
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

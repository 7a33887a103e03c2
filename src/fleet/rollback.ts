import { unlessNotFound } from '../client/errors.js';
import { mapConcurrently } from '../collections.js';
import { asGiven, refuse } from '../protocol/problems.js';
import type { Revision } from '../release/record.js';
import { infoOf } from '../release/summaries.js';
import type { RolloutHandle } from '../rollouts/client/handle.js';
import { forEachTarget } from '../rollouts/client/prepare.js';
import type { Contexts } from '../rollouts/client/targets.js';
import type { UndoRequest } from '../rollouts/protocol.js';
import { optionsOfUndo, rollbackKeyOf } from '../rollouts/request.js';
import { rollbackIn } from '../rollouts/worker/records.js';
import { userFor, type FleetAccess } from './access.js';
import { rolloutOf } from './compile.js';
import { rolloutNameOf, serviceAccountOf, type Deployment, type Place } from './places.js';
import { newestRevisionIn, readPresent, type Present } from './present.js';

/** What a rollback of a release in an environment would do. */
export interface RollbackPlan {
  /** Of the version that it leaves. */
  key: string;
  /** Each has the revision that it returns to, or why it stays as it is. A first install that is undone is removed. */
  targets: { name: string; to?: number; isRemoved?: boolean; reason?: string }[];
  /** How many Rollouts it cancels, which have written nothing. */
  cancels: number;
}

export interface RollbackRequest extends UndoRequest {
  /** Told of the plan's `cancels`, if there are any. */
  onCancel?: (rollouts: number) => void;
}

/** What a rollback does to the Rollouts that are under way. */
interface UnderWay extends Pick<RollbackPlan, 'cancels'> {
  /** One runs. If it has begun to write, it is undone. */
  stops: boolean;
  undoes: boolean;
}

export async function planRollback(
  fleet: FleetAccess,
  deployment: Deployment,
  tries?: UndoRequest,
): Promise<RollbackPlan> {
  const places = await fleet.placesOf(deployment);
  return fleet.withContexts(async (contexts) => {
    const [rollouts, name] = [await fleet.rolloutsFor(places, contexts), rolloutNameOf(deployment)];
    const [queued, latest] = [await rollouts.queued(name), await rollouts.latest(name).catch(unlessNotFound)];
    const underWay = await underWayOf(queued.length, (await latest?.isOpen()) ? latest : undefined);
    const plan = planOf(deployment, await readPresent(contexts, deployment, places), underWay);
    // What a Rollout under way will have written when it stops is not known.
    if (tries && !underWay.undoes) await dryRuns(contexts, deployment, places, plan, tries);
    return plan;
  });
}

async function dryRuns(
  contexts: Contexts,
  { release: { name } }: Deployment,
  places: Place[],
  { targets }: RollbackPlan,
  request: UndoRequest,
): Promise<void> {
  const revisions = new Map(targets.map((each) => [each.name, each.to]));
  const returning = places.filter((place) => revisions.get(place.name)).map((target) => ({ target }));
  await forEachTarget(returning, async ({ target }) => {
    const own = { serviceAccount: serviceAccountOf(target), revision: revisions.get(target.name), undo: true };
    return (await contexts.of(target)).previews.dryRun({
      verb: 'rollback',
      target: { name, namespace: target.namespace },
      options: { ...optionsOfUndo(request), ...own },
      locate: asGiven,
    });
  });
}

export async function rollBack(
  fleet: FleetAccess,
  deployment: Deployment,
  { onCancel, ...request }: RollbackRequest,
): Promise<RolloutHandle> {
  const [places, name] = [await fleet.placesOf(deployment), rolloutNameOf(deployment)];
  return fleet.withContexts(async (contexts) => {
    const rollouts = await fleet.rolloutsFor(places, contexts);
    const queued = await rollouts.cancelQueued(name);
    const latest = await rollouts.latest(name).catch(unlessNotFound);
    const stopped = (await latest?.takesUndo(request)) ? latest : undefined;
    const underWay = await underWayOf(queued, stopped);
    if (underWay.cancels > 0) onCancel?.(underWay.cancels);
    if (stopped && underWay.undoes) return stopped;
    await stopped?.result().catch(() => undefined);

    const present = await readPresent(contexts, deployment, places);
    const { key, targets: planned } = planOf(deployment, present, underWay);
    if (stopped && !planned.some(({ to }) => to)) return stopped;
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

async function underWayOf(queued: number, running: RolloutHandle | undefined): Promise<UnderWay> {
  if (!running) return { cancels: queued, stops: false, undoes: false };
  const undoes = (await running.progress()).targets.some(
    ({ revision, before, workflowId, undo }) =>
      workflowId ?? (revision === undefined ? undo : revision !== before?.revision),
  );
  return { cancels: queued + (undoes ? 0 : 1), stops: true, undoes };
}

/** Throws `InvalidInput` if no target has a version to return to, and there is no Rollout to stop either. */
function planOf(
  { release, environment }: Deployment,
  present: Present,
  { cancels, stops, undoes }: UnderWay,
): RollbackPlan {
  const lastIf = (isSo: (last: Revision) => unknown): Revision | undefined =>
    newestRevisionIn(present, (all) => all.slice(-1).find(isSo));
  // Neither a hotfix counts, nor a target that has been rolled back already while others have yet to follow.
  const last =
    lastIf(({ version, rollbackTo }) => version && !rollbackTo) ??
    lastIf(({ version }) => version) ??
    newestRevisionIn(present);
  if (!last && stops && present.outages.length === 0) return { key: '', targets: [], cancels };
  if (!last) refuse(present.outages[0]?.outage ?? `${release.name} does not run in ${environment.name}`);
  const key = rollbackKeyOf(infoOf(last));
  const reached = present.records.map(({ place: { name }, record: { revisions } }): RollbackPlan['targets'][number] => {
    const plan = rollbackIn(revisions, key);
    if (typeof plan === 'number') return { name, to: plan };
    const isFirstInstall = plan.state === 'failed' && revisions.at(-1)?.number === 1;
    return undoes && isFirstInstall ? { name, isRemoved: true } : { name, reason: plan.reason };
  });
  if (!stops && !reached.some(({ to }) => to))
    refuse(
      `${release.name} cannot be rolled back in ${environment.name}: ${[...new Set(reached.map(({ reason }) => reason))].join(', or ')}`,
    );
  return {
    key,
    cancels,
    targets: [
      ...reached,
      ...present.outages.map(({ place: { name }, outage }) => ({
        name,
        reason: `its own worker decides, since ${outage}`,
      })),
    ],
  };
}

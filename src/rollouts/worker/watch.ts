import { measure } from '../../engine/checks/measure.js';
import type { Live } from '../../engine/decide/snapshot.js';
import { isJob } from '../../engine/model/kinds.js';
import type { Mask } from '../../engine/model/mask.js';
import { isHelper, PlanIndex } from '../../engine/model/plan-index.js';
import { describeTally, everyMsOf, hasFailed, NO_MEASUREMENTS, withMeasurement } from '../../engine/model/tally.js';
import { listIn } from '../../engine/observe/live.js';
import { readMasks, readSecretValues } from '../../engine/observe/secrets.js';
import type { ReleaseAccess } from '../../engine/release-access.js';
import { readDrift } from '../../inspect/drift.js';
import { readHealth, type StepHealth } from '../../inspect/health.js';
import { toMilliseconds, truncated } from '../../protocol/text.js';
import { DEFAULT_GRACE } from '../../protocol/workflows.js';
import { currentPodsOf, hasPods } from '../../readiness/current-pods.js';
import { limitsOf } from '../../readiness/measurements.js';
import { containersOf, type Pod } from '../../readiness/pod.js';
import type { ReleaseRecord, Revision } from '../../release/record.js';
import type { QueryOf, TargetHealth, WatchQuery } from '../contract.js';
import { whatHappened } from '../text.js';
import { ownDeployIn, presentIn } from './records.js';

/** Looks are a timer apart, but each takes its own time to reach the worker. */
const DUE_SHARE = 0.8;

/** Looks once at a target's objects and checks, if it still holds what the Rollout deployed. */
export async function watchTarget(
  access: ReleaseAccess,
  target: QueryOf<'watchTargets'>,
  allowedUrls: string[],
): Promise<TargetHealth> {
  const { record } = await access.records.read();
  const present = record.revisions.at(-1);
  const digest =
    ownDeployIn(record, target)?.essence ?? target.digest ?? (target.hasDeployed ? undefined : present?.essence);
  if (!present || present.essence !== digest)
    return { state: 'replaced', reason: `${whatHappened(presentIn(record))} since` };

  const { steps, notRolledOut, index, live, masks } = await readHealth(access, record, present);
  const [checks, restarts] = await Promise.all([
    measureChecks(access, { record, index }, target, allowedUrls),
    target.isBaking ? restartsIn(access, live, target.restarts, masks.parameters) : undefined,
  ]);
  const found = { digest, ...checks, ...restarts };
  if (found.state === 'failed') return found;
  const [old] = target.isBaking ? notRolledOut : [];
  const trouble =
    unreadyIn(steps, index) ??
    (old ? ({ state: 'unready', reason: old, graceMs: toMilliseconds(DEFAULT_GRACE) } as const) : undefined);
  return { ...found, ...(trouble ?? (target.isLast ? await driftIn(access, present) : undefined)) };
}

/** A pod that crashes now and then may well be ready at every look. The first look of a bake only counts. */
async function restartsIn(
  { kube }: ReleaseAccess,
  live: Live,
  before: TargetHealth['restarts'],
  mask: Mask,
): Promise<Partial<TargetHealth>> {
  const workloads = [...live.values()].filter((object) => hasPods(object) && !isJob(object));
  const [pods, replicaSets] = await Promise.all([
    listIn(kube, { apiVersion: 'v1', kind: 'Pod' }, workloads),
    listIn(kube, { apiVersion: 'apps/v1', kind: 'ReplicaSet' }, workloads),
  ]);
  const restarted = (workloads.flatMap((workload) => currentPodsOf(workload, { pods, replicaSets })) as Pod[]).flatMap(
    (pod) =>
      containersOf(pod).flatMap(({ name, restartCount = 0, lastState }) =>
        restartCount > 0
          ? { key: `${pod.metadata.uid?.slice(0, 8)}/${name}`, pod, name, restartCount, end: lastState?.terminated }
          : [],
      ),
  );
  if (!before) return { restarts: Object.fromEntries(restarted.map(({ key, restartCount }) => [key, restartCount])) };
  const fresh = restarted.find(({ key, restartCount }) => restartCount > (before[key] ?? 0));
  if (!fresh) return {};
  const how = fresh.end ? ` (${[fresh.end.reason, `exit code ${fresh.end.exitCode}`].filter(Boolean).join(', ')})` : '';
  return {
    state: 'failed',
    reason: mask(`container ${fresh.name} of pod ${fresh.pod.metadata.name} restarted during the bake${how}`),
  };
}

/** The health of an object that someone has edited says nothing about the change. */
async function driftIn(access: ReleaseAccess, revision: Revision): Promise<TargetHealth | undefined> {
  const first = (await readDrift(access, revision)).find(({ isOutdated }) => !isOutdated);
  if (!first) return undefined;
  const reason = [`${first.object} was ${first.state}`, ...first.fields.slice(0, 1)].join(', ');
  return { state: 'drifted', reason, graceMs: toMilliseconds(DEFAULT_GRACE) };
}

function unreadyIn(steps: StepHealth[], index: PlanIndex): TargetHealth | undefined {
  const unready = steps.flatMap(({ name, unready }) =>
    unready.map(({ state, object, message }) => ({
      state: state === 'failed' ? ('failed' as const) : ('unready' as const),
      reason: `${object}: ${message}`,
      graceMs: toMilliseconds(index.step(name).grace ?? DEFAULT_GRACE),
    })),
  );
  return unready.find(({ state }) => state === 'failed') ?? unready.toSorted((a, b) => a.graceMs - b.graceMs)[0];
}

async function measureChecks(
  access: ReleaseAccess,
  { record, index }: { record: ReleaseRecord; index: PlanIndex },
  { tallies: before = {}, isLast }: WatchQuery,
  allowedUrls: string[],
): Promise<TargetHealth> {
  const watched = [...index.steps.values()].flatMap((step) =>
    (step.checks ?? []).filter(({ watch = !isHelper(step) }) => watch).map((check) => ({ step, check })),
  );
  if (watched.length === 0) return { state: 'healthy' };
  const { text: mask } = await readMasks(access, index, record, await readSecretValues(access, index));
  const now = Date.now();
  const all = await Promise.all(
    watched.map(async ({ step, check }) => {
      const key = `${step.name}/${check.name}`;
      const tally = before[key] ?? NO_MEASUREMENTS;
      const isDue = now - tally.at >= everyMsOf(check) * DUE_SHARE || (isLast && !tally.failure);
      if (!isDue) return { key, check, tally, measurements: [] };
      const measurement = await measure({ access, allowedUrls, mask }, step, check);
      const next = withMeasurement(check, tally, measurement, now);
      return { key, check, tally: next, measurements: [{ at: now, passed: !next.failure, value: measurement.value }] };
    }),
  );
  const failed = all.find(({ check, tally }) => hasFailed(check, tally));
  const worst = failed ?? all.find(({ tally }) => tally.failure);
  return {
    state: failed ? 'failed' : worst ? 'doubtful' : 'healthy',
    reason: worst && describeTally(worst.check, worst.tally),
    tallies: Object.fromEntries(all.map(({ key, tally }) => [key, tally])),
    checks: all.map(({ key, check, measurements }) => ({
      name: key,
      pass: check.pass && mask(truncated(check.pass, 100)),
      limits: limitsOf(check)
        .filter((limit) => mask(String(limit)) === String(limit))
        .slice(0, 4),
      measurements,
    })),
    everyMs: Math.min(...all.map(({ check }) => everyMsOf(check))),
  };
}

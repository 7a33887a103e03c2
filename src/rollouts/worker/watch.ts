import { measure } from '../../engine/checks/measure.js';
import { isHelper, PlanIndex } from '../../engine/model/plan-index.js';
import { describeTally, everyMsOf, hasFailed, NO_MEASUREMENTS, withMeasurement } from '../../engine/model/tally.js';
import { readIndex } from '../../engine/observe/plans.js';
import { readMasks, readSecretValues } from '../../engine/observe/secrets.js';
import type { ReleaseAccess } from '../../engine/release-access.js';
import { readDrift } from '../../inspect/drift.js';
import { readHealth, type StepHealth } from '../../inspect/health.js';
import type { Tally } from '../../protocol/progress.js';
import { toMilliseconds } from '../../protocol/text.js';
import { DEFAULT_GRACE } from '../../protocol/workflows.js';
import type { ReleaseRecord, Revision } from '../../release/record.js';
import type { TargetHealth, TargetRef } from '../protocol.js';

export interface WatchOptions {
  allowedUrls: string[];
  /** A gate opens after this look, so a check that passed is measured again even if it is not due. */
  isLast: boolean;
}

/** Looks are a timer apart, but each takes its own time to reach the worker. */
const DUE_SHARE = 0.8;

/** Looks once at a target's objects and checks, at the revision that the Rollout left there. */
export async function watchTarget(
  access: ReleaseAccess,
  target: TargetRef,
  options: WatchOptions,
): Promise<TargetHealth> {
  const { record } = await access.records.read();
  const present = record.revisions.at(-1);
  if (!present) return { state: 'failed', reason: 'the release has been destroyed since' };
  const isSame = present.number === target.revision && present.outcome === 'succeeded';
  if (!isSame) return { state: 'failed', reason: `revision ${present.number} has been deployed since` };

  const index = await readIndex(access.store, record, present);
  const [{ steps }, checks] = await Promise.all([
    readHealth(access, record, present),
    measureChecks(access, { record, index }, target.tallies ?? {}, options),
  ]);
  if (checks.state === 'failed') return checks;
  return { ...checks, ...(unreadyIn(steps, index) ?? (options.isLast ? await driftIn(access, present) : undefined)) };
}

/** The health of an object that someone has edited says nothing about the change. */
async function driftIn(access: ReleaseAccess, revision: Revision): Promise<TargetHealth | undefined> {
  const [first] = await readDrift(access, revision);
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
  before: Record<string, Tally>,
  { allowedUrls, isLast }: WatchOptions,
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
      if (!isDue) return { key, check, tally };
      const measurement = await measure({ access, allowedUrls, mask }, step, check);
      return { key, check, tally: withMeasurement(check, tally, measurement, now) };
    }),
  );
  const failed = all.find(({ check, tally }) => hasFailed(check, tally));
  const worst = failed ?? all.find(({ tally }) => tally.failure);
  return {
    state: failed ? 'failed' : worst ? 'doubtful' : 'healthy',
    reason: worst && describeTally(worst.check, worst.tally),
    tallies: Object.fromEntries(all.map(({ key, tally }) => [key, tally])),
    everyMs: Math.min(...all.map(({ check }) => everyMsOf(check))),
  };
}

import type { Check } from '../../plan/checks.js';
import type { Tally } from '../../protocol/progress.js';
import type { ReleaseRecord } from '../../release/record.js';
import { measure } from '../checks/measure.js';
import { ActionFailure } from '../model/errors.js';
import {
  delayMsOf,
  describeTally,
  everyMsOf,
  hasFailed,
  hasPassed,
  NO_MEASUREMENTS,
  withMeasurement,
} from '../model/tally.js';
import type { Action, Attempt } from './attempt.js';

/** A longer time would overflow a timer. */
const LONGEST_SLEEP_MS = 3_600_000;

/** Measures a step's checks side by side, until all have passed or one has failed. */
export const check: Action = {
  activity: 'check',
  neededBy: ({ step, runsChecks }) =>
    runsChecks ? { summary: `Check ${step.name}: ${step.checks?.map(({ name }) => name).join(', ')}` } : undefined,
  // A check ends after a number of measurements, each with a timeout of its own, so the step's does not cut it short.
  inputOf: ({ patienceMs, ...input }) => input,
  run: runChecks,
};

async function runChecks(attempt: Attempt): Promise<void> {
  const { access, step, context } = attempt;
  const keyOf = ({ name }: Check): string => `${step.name}/${name}`;
  const talliesIn = ({ checks }: ReleaseRecord): Record<string, Tally> =>
    checks?.runId === context.runId ? checks.tallies : {};
  const measuring = { access, allowedUrls: attempt.abilities.allowedUrls ?? [], mask: (await attempt.masks()).text };

  const delayed = (step.checks ?? []).filter((check) => delayMsOf(check) > 0);
  if (delayed.length > 0) {
    const firstOf = (check: Check): Tally => ({
      ...NO_MEASUREMENTS,
      at: Date.now() + delayMsOf(check) - everyMsOf(check),
    });
    const first = Object.fromEntries(delayed.map((check) => [keyOf(check), firstOf(check)]));
    await attempt.updateRecord((record) => ({
      ...record,
      checks: { runId: context.runId, tallies: { ...first, ...talliesIn(record) } },
    }));
  }

  for (;;) {
    // Tallies are on record, so a restart of the worker forgets neither a failure nor the time that has passed.
    const tallies = talliesIn(await attempt.readRecord());
    const all = (step.checks ?? []).map((check) => ({ check, tally: tallies[keyOf(check)] ?? NO_MEASUREMENTS }));
    const failed = all.find(({ check, tally }) => hasFailed(check, tally));
    if (failed) throw new ActionFailure({ cause: describeTally(failed.check, failed.tally) });
    const open = all.filter(({ check, tally }) => !hasPassed(check, tally));
    if (open.length === 0) return;

    await attempt.stillWaiting({ cause: open.map(({ check, tally }) => describeTally(check, tally)).join('; ') });
    const dueAt = ({ check, tally }: (typeof open)[number]): number => tally.at + everyMsOf(check);
    await access.sleep(Math.min(LONGEST_SLEEP_MS, Math.max(0, Math.min(...open.map(dueAt)) - Date.now())));
    const now = Date.now();
    const take = async ({ check, tally }: (typeof open)[number]): Promise<[string, Tally]> => [
      keyOf(check),
      withMeasurement(check, tally, await measure(measuring, step, check), now),
    ];
    const taken = await Promise.all(open.filter((each) => dueAt(each) <= now).map(take));
    if (taken.length === 0) continue;
    await attempt.updateRecord((record) => {
      const known = talliesIn(record);
      // An attempt that Temporal has given up may still be measuring, and no moment is to count twice.
      const next = taken.filter(([key, tally]) => tally.taken === (known[key]?.taken ?? 0) + 1);
      return { ...record, checks: { runId: context.runId, tallies: { ...known, ...Object.fromEntries(next) } } };
    });
  }
}

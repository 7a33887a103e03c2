import type { Check } from '../../plan/checks.js';
import type { Tally } from '../../protocol/progress.js';
import { formatDuration, toMilliseconds } from '../../protocol/text.js';
import type { Measurement } from '../../readiness/index.js';

// A period is a number of measurements, and not a time. So time in which nobody measured does not count.

const DEFAULT_EVERY_MS = 30_000;
export const DEFAULT_CHECK_TIMEOUT = '10s';

export const NO_MEASUREMENTS: Tally = { taken: 0, failures: [], at: 0 };

/** The time between measurements. A short period is still measured at its start and at its end. */
export function everyMsOf(check: Check): number {
  const periodMs = toMilliseconds(check.for ?? '0s');
  return Math.min(check.every ? toMilliseconds(check.every) : DEFAULT_EVERY_MS, periodMs || Infinity);
}

export function passesNeeded(check: Check): number {
  return Math.ceil(toMilliseconds(check.for ?? '0s') / everyMsOf(check)) + 1;
}

const PROMQL_UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000, y: 31_536_000_000 };
const PROMQL_TEXT = /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|#.*/g;

/** The time before the first measurement. Until its longest range has passed, a query sees the old version too. */
export function delayMsOf({ after, prometheus }: Check): number {
  if (after) return toMilliseconds(after);
  const ranges = [...(prometheus?.query ?? '').replace(PROMQL_TEXT, '').matchAll(/\[\s*(\d[\w.]*)\s*[:\]]/g)];
  const lengthOf = (range: string): number =>
    [...range.matchAll(/([\d.]+)(ms|[smhdwy])?/g)].reduce(
      (sum, [, amount, unit = 's']) => sum + Number(amount) * PROMQL_UNIT_MS[unit as keyof typeof PROMQL_UNIT_MS],
      0,
    );
  return Math.max(0, ...ranges.map(([, range = '']) => lengthOf(range)));
}

/** How long a check takes at most, while a worker runs. */
export function longestMsOf(check: Check): number {
  const measurementMs = toMilliseconds(check.timeout ?? DEFAULT_CHECK_TIMEOUT);
  return (
    delayMsOf(check) + (passesNeeded(check) + (check.maxFailures ?? 0)) * Math.max(everyMsOf(check), measurementMs)
  );
}

/** A Rollout measures for longer than the period, so failures that lie more than a period back are forgotten. */
export function withMeasurement(check: Check, tally: Tally, { outcome, seen }: Measurement, at: number): Tally {
  const taken = tally.taken + 1;
  const window = passesNeeded(check) + (check.maxFailures ?? 0);
  const failures = tally.failures.filter((number) => number > taken - window);
  const verdicts = { passed: 'pass', failed: 'fail', 'no data': check.onNoData, unreachable: check.onUnreachable };
  if (verdicts[outcome] === 'pass') return { taken, failures, at };
  return { taken, failures: [...failures, taken], at, failure: `${outcome}: ${seen}` };
}

export function hasFailed({ maxFailures = 0 }: Check, { failures }: Tally): boolean {
  return failures.length > maxFailures;
}

export function hasPassed(check: Check, { taken, failures }: Tally): boolean {
  return taken - failures.length >= passesNeeded(check);
}

/** `check home: failed: status == 200 is false for status 503 (2 of 5 measurements failed, 1 may)` */
export function describeTally(check: Check, { taken, failures, failure }: Tally): string {
  if (taken === 0 && delayMsOf(check) > 0)
    return `check ${check.name}: the first measurement is after ${formatDuration(delayMsOf(check))}, ${check.after ? 'as "after" says' : `its query's range; "after" sets another time`}`;
  if (!failure) return `check ${check.name}: ${taken - failures.length} of ${passesNeeded(check)} measurements passed`;
  const score = ` (${failures.length} of ${taken} measurements failed, ${check.maxFailures ?? 'none'} may)`;
  return `check ${check.name}: ${failure}${taken > 1 || check.maxFailures ? score : ''}`;
}

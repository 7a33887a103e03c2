import type { Plan, Step } from '../../plan/schema.js';
import { digestOf, type ReleaseRecord, type Revision } from '../../release/record.js';

/** What a step's files depend on: what its objects run, and which paths are read. */
export function captureDigest({ salt }: ReleaseRecord, { objects, capture }: Step): string {
  return digestOf(salt, [objects.map(({ metadata, ...content }) => [metadata.name, content]), capture]);
}

/** Files are used again while their helper is the same. Of several revisions that have them, the last one counts. */
export function capturesFor(plan: Plan, record: ReleaseRecord, revisions: Revision[]): Revision['captures'] {
  const candidates = revisions.flatMap(({ captures }) => Object.values(captures));
  return Object.fromEntries(
    plan.spec.steps.flatMap((step) => {
      const digest = step.capture && captureDigest(record, step);
      const found = digest && candidates.findLast(({ from }) => from === digest);
      return found ? [[step.name, found]] : [];
    }),
  );
}

export function capturesOf({ revisions }: ReleaseRecord, revision: number): Revision['captures'] {
  return revisions.find(({ number }) => number === revision)?.captures ?? {};
}

/** Of two attempts that capture at once, the first counts. */
export function withCapture(
  record: ReleaseRecord,
  revision: number,
  step: string,
  capture: Revision['captures'][string],
): ReleaseRecord {
  const revisions = record.revisions.map((each) =>
    each.number === revision ? { ...each, captures: { [step]: capture, ...each.captures } } : each,
  );
  return { ...record, revisions };
}

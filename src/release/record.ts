import { createHmac, randomBytes } from 'node:crypto';
import type { FixedValue } from '../plan/schema.js';
import type { RunRef } from '../protocol/failures.js';
import { isMapping, type ObjectRef } from '../protocol/objects.js';

export const RECORD_FORMAT = 1;

export type Outcome = 'running' | 'succeeded' | 'failed' | 'cancelled' | 'superseded' | 'interrupted';

export interface Revision {
  number: number;
  outcome: Outcome;
  /** The first line of the error, if there was one. */
  message?: string;
  rollbackTo?: number;
  startedAt: string;
  endedAt?: string;
  run: RunRef;
  kind: string;
  /** Store digests: of the compiled Plan with its facts, and of the resource and parameters that it was made from. */
  plan: string;
  source: string;
  /** A digest of what lasts in the Plan. Deploys that agree on it are repeats. */
  essence: string;
  /** By step: a digest of what the files were captured from, and their store digest. */
  captures: Record<string, { from: string; files: string }>;
}

/** An object that the release has made, or is about to. */
export interface Entry extends ObjectRef {
  step: string;
  /** Objects are deleted from the highest order down. */
  order: number;
  uid?: string;
  /** Why the object with this UID may lack our mark: we are taking it over, or it came with an object of ours. */
  unmarked?: 'adopting' | 'derived';
  /** It left the Plan and stays on purpose. */
  kept?: true;
  protected?: true;
  /** The step that deletes it before starting its successor of another kind. */
  makesWayFor?: string;
}

export interface JobMark {
  /** Digests of the specs that count as having run. */
  done: string[];
  /** Those of the last few specs that ran before, for a rollback to a revision that failed. */
  earlier?: string[];
  /** A rollback took the Job away. It is remembered until it returns. */
  rolledBack?: true;
  once?: true;
  /** The UID of a Job that does not count, and is to be replaced. */
  stale?: string;
}

/** All that is known about a release. Objects and Jobs are keyed by `keyOf`. */
export interface ReleaseRecord {
  format: typeof RECORD_FORMAT;
  /** Keys every digest, so that none betrays a weak password. */
  salt: string;
  /** The run that opened the record last. */
  openedBy?: string;
  revisions: Revision[];
  objects: Record<string, Entry>;
  jobs: Record<string, JobMark>;
  /** Helpers that may exist. */
  helpers: ObjectRef[];
  /** `holds` is set once a value's `after` has been seen to be met, which cannot be undone. */
  fixed: (FixedValue & { holds?: true })[];
}

export function emptyRecord(): ReleaseRecord {
  const salt = randomBytes(32).toString('base64');
  return { format: RECORD_FORMAT, salt, revisions: [], objects: {}, jobs: {}, helpers: [], fixed: [] };
}

export function lastGood(revisions: Revision[]): Revision | undefined {
  return revisions.findLast((revision) => revision.outcome === 'succeeded');
}

export function storedDataOf(revisions: Revision[]): Set<string> {
  return new Set(
    revisions.flatMap(({ plan, source, captures }) => [
      plan,
      source,
      ...Object.values(captures).map(({ files }) => files),
    ]),
  );
}

/** A salted digest of JSON data, whatever the order of its keys. */
export function digestOf(salt: string, data: unknown): string {
  return createHmac('sha256', salt).update(canonicalJson(data)).digest('hex').slice(0, 32);
}

function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_key, value: unknown) =>
    isMapping(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

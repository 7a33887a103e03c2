import { NotFound } from '../client/errors.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { Kube } from '../kube/kube.js';
import type { RunRef } from '../protocol/failures.js';
import { labelOf } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { hasExpired, holderOf } from '../release/lock.js';
import type { Outcome, ReleaseRecord, Revision } from '../release/record.js';
import { Records } from '../release/records.js';
import { readDrift, type Drift } from './drift.js';
import { readHealth, type Health } from './health.js';

const SHOWN = [
  ...(['number', 'outcome', 'message', 'rollbackTo', 'restarts', 'startedAt', 'endedAt', 'run', 'kind'] as const),
  ...(['by', 'commit', 'note', 'skippedGates', 'params', 'approvals', 'destroyed', 'partOf'] as const),
];

export type RevisionInfo = {
  [Field in keyof Pick<Revision, (typeof SHOWN)[number]>]: Field extends 'outcome'
    ? Outcome | 'undone'
    : Revision[Field];
};

export interface ReleaseInfo extends ReleaseRef {
  revision: RevisionInfo;
}

export interface ReleaseStatus extends ReleaseInfo, Health {
  /** The run that holds the release. It is stalled if no worker has renewed its lock of late. */
  holder?: RunRef & { isStalled: boolean };
  /** Whether every object is ready now. */
  ready: boolean;
  rolledOut: boolean;
  kept: string[];
  /** What others have changed since. Absent while a run holds the release, or if `driftUnknown` says why. */
  drift?: Drift[];
  driftUnknown?: string;
}

export async function listReleases(kube: Kube, namespace?: string): Promise<ReleaseInfo[]> {
  return (await Records.list(kube, namespace)).flatMap(({ release, record }) =>
    record.revisions.slice(-1).map((last) => ({ ...release, revision: infoOf(last) })),
  );
}

/** The revisions from before a destroy are listed if there are no others, or with `all`. */
export async function readHistory(access: ReleaseAccess, all = false): Promise<RevisionInfo[]> {
  const { revisions, formerRevisions = [] } = (await access.records.read()).record;
  const listed = all || revisions.length === 0 ? [...formerRevisions, ...revisions] : revisions;
  if (listed.length === 0) throw noSuchRelease(access.release);
  return listed.map(infoOf);
}

export async function readStatus(access: ReleaseAccess): Promise<ReleaseStatus> {
  const [{ record, last }, lease] = await Promise.all([readRelease(access), access.lock.read()]);
  const drifting = lease
    ? undefined
    : readDrift(access, last).then(
        (drift) => ({ drift }),
        (error: unknown) => ({ driftUnknown: messageOf(error) }),
      );
  const { steps, notRolledOut } = await readHealth(access, record, last);
  return {
    ...access.release,
    revision: infoOf(last),
    ...(lease && { holder: { ...holderOf(lease), isStalled: hasExpired(lease) } }),
    ready: steps.every(({ unready }) => unready.length === 0),
    rolledOut: notRolledOut.length === 0,
    notRolledOut,
    steps,
    kept: Object.values(record.objects).flatMap((entry) => (entry.kept ? labelOf(entry) : [])),
    ...(await drifting),
  };
}

export async function readRelease({
  records,
  release,
}: ReleaseAccess): Promise<{ record: ReleaseRecord; last: Revision }> {
  const { record } = await records.read();
  const last = record.revisions.at(-1);
  if (!last) throw noSuchRelease(release);
  return { record, last };
}

function noSuchRelease(release: ReleaseRef): NotFound {
  return new NotFound(`There is no release ${releaseLabel(release)}. "falsework list -A" shows those that there are.`);
}

function infoOf(revision: Revision): RevisionInfo {
  const shown = Object.fromEntries(SHOWN.map((field) => [field, revision[field]])) as RevisionInfo;
  const isUndone = revision.isUndone && revision.outcome === 'succeeded';
  return { ...shown, ...(isUndone && { outcome: 'undone' }), approvals: shown.approvals ?? [] };
}

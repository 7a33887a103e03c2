import { NotFound } from '../client/errors.js';
import { groupBy } from '../collections.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { hasCode, ignoring } from '../kube/errors.js';
import { Kube } from '../kube/kube.js';
import type { RunRef } from '../protocol/failures.js';
import { labelOf } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { count } from '../protocol/text.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { hasExpired, holderOf } from '../release/lock.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { Records } from '../release/records.js';
import { infoOf, SUMMARIES, summaryIn, type RevisionInfo } from '../release/summaries.js';
import { readDrift, type Drift } from './drift.js';
import { readHealth, type Health, type StepHealth } from './health.js';
import { readOverview } from './overview.js';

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
  const records = await Records.list(kube, namespace).catch(ignoring(403));
  if (records)
    return records.flatMap(({ release, record }) =>
      record.revisions.slice(-1).map((last) => ({ ...release, revision: infoOf(last) })),
    );
  const summaries = (await kube.list({ ...SUMMARIES, namespace })).flatMap((each) => summaryIn(each) ?? []);
  return summaries.map(({ release, revision }) => ({ ...release, revision }));
}

/** The revisions from before a destroy are listed if there are no others, or with `all`. */
export async function readHistory(access: ReleaseAccess, all = false): Promise<RevisionInfo[]> {
  const { revisions, formerRevisions = [] } = (await access.records.read()).record;
  const listed = all || revisions.length === 0 ? [...formerRevisions, ...revisions] : revisions;
  if (listed.length === 0) throw noSuchRelease(access.release);
  return listed.map(infoOf);
}

export function readStatus(access: ReleaseAccess): Promise<ReleaseStatus> {
  return readWholeStatus(access).catch(async (error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    return (await readSummarizedStatus(access).catch(ignoring(403))) ?? Promise.reject(error);
  });
}

/** For those who may read no Secret, and so neither the release's record nor its Plan. */
export async function readSummarizedStatus({ kube, release }: ReleaseAccess): Promise<ReleaseStatus | undefined> {
  const overview = await readOverview(kube, { namespaces: [release.namespace], isLimited: true });
  const { revision, objects } = overview.releases.get(releaseLabel(release)) ?? {};
  if (!revision || !objects) return undefined;
  const steps = [...groupBy(objects, ({ step }) => step)].map(([name, own]): StepHealth => {
    const unready = own
      .filter(({ state }) => state !== 'ready')
      .map(({ object, state, message }) => ({ object, state, message }));
    return {
      name,
      summary: count(own.length, 'object'),
      ready: own.length - unready.length,
      total: own.length,
      unready,
    };
  });
  const notRolledOut = objects.flatMap(({ isHeldBack, object, message }) =>
    isHeldBack ? `${object}: ${message}` : [],
  );
  return {
    ...release,
    revision,
    ready: objects.every(({ state }) => state === 'ready'),
    rolledOut: notRolledOut.length === 0,
    notRolledOut,
    steps,
    kept: [],
    drift: objects.flatMap(({ step, object, drift }) =>
      drift ? { step, object, state: drift, fields: [], managers: [] } : [],
    ),
  };
}

async function readWholeStatus(access: ReleaseAccess): Promise<ReleaseStatus> {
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

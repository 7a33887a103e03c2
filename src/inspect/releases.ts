import type { ClusterAccess, ReleaseName } from '../client/cluster.js';
import { NotFound } from '../client/errors.js';
import { safePlannedSteps } from '../engine/redaction.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import type { RunRef } from '../protocol/failures.js';
import { labelOf } from '../protocol/objects.js';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { hasExpired, holderOf } from '../release/lock.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { Records } from '../release/records.js';
import type { Diff } from './diff.js';
import { readDrift, type Drift } from './drift.js';
import { readHealth, type StepHealth } from './health.js';
import { compareRevisions } from './history.js';

export type RevisionInfo = Pick<
  Revision,
  | 'number'
  | 'outcome'
  | 'message'
  | 'rollbackTo'
  | 'startedAt'
  | 'endedAt'
  | 'run'
  | 'kind'
  | 'by'
  | 'commit'
  | 'note'
  | 'skippedGates'
  | 'params'
  | 'approvals'
  | 'destroyed'
>;

export interface ReleaseInfo extends ReleaseRef {
  revision: RevisionInfo;
}

export interface ReleaseStatus extends ReleaseInfo {
  /** The run that holds the release. It is stalled if no worker has renewed its lock of late. */
  holder?: RunRef & { isStalled: boolean };
  /** Whether every object is ready now. */
  ready: boolean;
  steps: StepHealth[];
  kept: string[];
  /** What others have changed since. Absent while a run holds the release, or if `driftUnknown` says why. */
  drift?: Drift[];
  driftUnknown?: string;
}

/** What the cluster alone can say about releases. */
export class Releases {
  constructor(private readonly cluster: ClusterAccess) {}

  async list(namespace?: string): Promise<ReleaseInfo[]> {
    const all = await Records.list(this.cluster.kube, namespace);
    return all.flatMap(({ release, record }) =>
      record.revisions.slice(-1).map((last) => ({ ...release, revision: infoOf(last) })),
    );
  }

  /** The revisions from before a destroy are listed if there are no others, or with `all`. */
  async history(release: ReleaseName, all = false): Promise<RevisionInfo[]> {
    const access = this.cluster.access(release);
    const { revisions, formerRevisions = [] } = (await access.records.read()).record;
    const listed = all || revisions.length === 0 ? [...formerRevisions, ...revisions] : revisions;
    if (listed.length === 0) throw noSuchRelease(access.release);
    return listed.map(infoOf);
  }

  async compare(release: ReleaseName, { from, to }: { from?: number; to: number }): Promise<Diff> {
    const access = this.cluster.access(release);
    const { revisions } = (await readRelease(access)).record;
    const numbered = (wanted: number): Revision => {
      const found = revisions.find(({ number }) => number === wanted);
      if (found) return found;
      const message = `${releaseLabel(access.release)} has no revision ${wanted}, only ${revisions.map(({ number }) => number).join(', ')}`;
      throw new InvalidInput([{ message }]);
    };
    const later = numbered(to);
    const earlier = from === undefined && to === 1 ? undefined : numbered(from ?? to - 1);
    const [{ withDiffs }, { steps, masks }] = await Promise.all([
      import('./diff.js'),
      compareRevisions(access, revisions, earlier, later),
    ]);
    const changed = steps.some(({ changes }) => changes.length > 0);
    return { changed, steps: withDiffs(safePlannedSteps(steps, masks), masks.text), problems: [], warnings: [] };
  }

  async status(release: ReleaseName): Promise<ReleaseStatus> {
    const access = this.cluster.access(release);
    const [{ record, last }, lease] = await Promise.all([readRelease(access), access.lock.read()]);
    const drifting = lease
      ? undefined
      : readDrift(access, last).then(
          (drift) => ({ drift }),
          (error: unknown) => ({ driftUnknown: messageOf(error) }),
        );
    const steps = await readHealth(access, record, last);
    return {
      ...access.release,
      revision: infoOf(last),
      ...(lease && { holder: { ...holderOf(lease), isStalled: hasExpired(lease) } }),
      ready: steps.every(({ unready }) => unready.length === 0),
      steps,
      kept: Object.values(record.objects)
        .filter(({ kept }) => kept)
        .map(labelOf),
      ...(await drifting),
    };
  }

  async holder(release: ReleaseName): Promise<RunRef | undefined> {
    const lease = this.cluster.optional && (await this.cluster.access(release).lock.read());
    return lease && holderOf(lease);
  }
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
  const { number, outcome, message, rollbackTo, startedAt, endedAt, run, kind } = revision;
  const { by, commit, note, skippedGates, params, approvals = [], destroyed } = revision;
  return {
    number,
    outcome,
    message,
    rollbackTo,
    startedAt,
    endedAt,
    run,
    kind,
    by,
    commit,
    note,
    skippedGates,
    params,
    approvals,
    destroyed,
  };
}

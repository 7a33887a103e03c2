import { readHealth, type ReleaseAccess, type StepHealth } from '../engine/index.js';
import type { RunRef } from '../protocol/failures.js';
import { labelOf } from '../protocol/objects.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { hasExpired, holderOf } from '../release/lock.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { Records } from '../release/records.js';
import type { ClusterAccess, ReleaseName } from './cluster.js';
import { NotFound } from './errors.js';

export type RevisionInfo = Pick<
  Revision,
  'number' | 'outcome' | 'message' | 'rollbackTo' | 'startedAt' | 'endedAt' | 'run' | 'kind'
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

  async history(release: ReleaseName): Promise<RevisionInfo[]> {
    return (await read(this.cluster.access(release))).record.revisions.map(infoOf);
  }

  async status(release: ReleaseName): Promise<ReleaseStatus> {
    const access = this.cluster.access(release);
    const [{ record, last }, lease] = await Promise.all([read(access), access.lock.read()]);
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
    };
  }

  async holder(release: ReleaseName): Promise<RunRef | undefined> {
    const lease = this.cluster.optional && (await this.cluster.access(release).lock.read());
    return lease && holderOf(lease);
  }
}

async function read({ records, release }: ReleaseAccess): Promise<{ record: ReleaseRecord; last: Revision }> {
  const { record } = await records.read();
  const last = record.revisions.at(-1);
  if (!last)
    throw new NotFound(`There is no release ${releaseLabel(release)}. "falsework list -A" shows those that there are.`);
  return { record, last };
}

function infoOf({ number, outcome, message, rollbackTo, startedAt, endedAt, run, kind }: Revision): RevisionInfo {
  return { number, outcome, message, rollbackTo, startedAt, endedAt, run, kind };
}

import type { Past } from '../../plan/charts.js';
import type { Plan } from '../../plan/schema.js';
import { lastGood, type Revision } from '../../release/record.js';
import type { StoredPlan } from '../model/plan-index.js';
import type { ReleaseAccess } from '../release-access.js';

/** What a release has deployed. A run that asks passes its ID, so that its own revision does not count. */
export async function readPast({ records, store }: ReleaseAccess, runId?: string): Promise<Past> {
  const { record } = await records.read();
  const revisions = record.revisions.filter(({ run }) => run.runId !== runId);
  const planOf = async (revision?: Revision): Promise<Plan | undefined> =>
    revision && (await store.get<StoredPlan>(revision.plan)).plan;
  const [latest, succeeded] = [revisions.at(-1), lastGood(revisions)];
  const last = await planOf(latest);
  return {
    outputs: record.outputs,
    nextRevision: (latest?.number ?? 0) + 1,
    last,
    good: succeeded === latest ? last : await planOf(succeeded),
  };
}

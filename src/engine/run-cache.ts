import { needsRendering } from '../plan/phases.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { Store } from '../release/store.js';
import type { RunContext } from './contract.js';
import { emptyPlan, PlanIndex } from './model/plan-index.js';
import { readPlan, readRenderings, withRenderings } from './observe/plans.js';
import { ReleaseAccess } from './release-access.js';

/** What a worker keeps of a run between its activities. Any worker can read it from the cluster again. */
export class RunCache {
  constructor(
    private readonly context: RunContext,
    /** As this worker last read or wrote it. */
    public record: ReleaseRecord,
    public index: PlanIndex,
    /** Those that the index holds. */
    private renderings: Revision['renderings'] = {},
  ) {}

  static async read({ records, store }: ReleaseAccess, context: RunContext): Promise<RunCache> {
    const { record } = await records.read();
    const revision = revisionOf(record, context);
    const stored = context.plan
      ? await readPlan(store, revision ?? { plan: context.plan })
      : emptyPlan(context.release);
    const index = new PlanIndex(stored, { occasion: context.verb, replacing: context.replacing });
    return new RunCache(context, record, index, revision?.renderings);
  }

  /** Whether nothing that the run does can add to its Plan. */
  get isFinal(): boolean {
    const { outputIds, plan } = this.index;
    return outputIds.size === 0 && !plan.spec.steps.some(needsRendering);
  }

  /** The run's Plan, with the renderings and the outputs that a record has. */
  async indexAt(store: Store, record: ReleaseRecord): Promise<PlanIndex> {
    const { renderings = {} } = revisionOf(record, this.context) ?? {};
    const added = Object.entries(renderings).filter(([step, digest]) => this.renderings?.[step] !== digest);
    if (added.length > 0) {
      const rendered = await readRenderings(
        store,
        added.map(([, digest]) => digest),
      );
      this.index = new PlanIndex(withRenderings(this.index.stored, rendered), this.index.options);
      this.renderings = { ...this.renderings, ...renderings };
    }
    return this.index.withOutputs(record.outputs);
  }
}

/** A destroy makes no revision, and runs the Plan of the last. */
function revisionOf({ revisions }: ReleaseRecord, { runId, verb, plan }: RunContext): Revision | undefined {
  return revisions.findLast((each) => (verb === 'destroy' ? each.plan === plan : each.run.runId === runId));
}

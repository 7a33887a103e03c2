import type { ReleaseRecord, Revision } from '../../release/record.js';
import type { PlanIndex } from '../plan-index.js';
import type { Session } from '../session.js';

/** All that a Plan is compared against, besides the objects themselves. */
export interface Scene {
  session: Session;
  index: PlanIndex;
  /** As the run has opened it, or would. */
  record: ReleaseRecord;
  captures: Revision['captures'];
  /** Absent in a dry run. */
  runId?: string;
}

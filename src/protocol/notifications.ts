import type { RunRef } from './failures.js';
import type { ReleaseRef } from './workflows.js';

/** What a run tells a team's chat. It is in the history, so its text is masked already, and it holds no URL. */
export interface Notification {
  /** A Rollout has only a name. */
  release: Pick<ReleaseRef, 'name'> & Partial<ReleaseRef>;
  run: Pick<RunRef, 'workflowId' | 'runId'>;
  /** One sentence, such as `Deploy of shop/web, revision 3, failed.` */
  headline: string;
  details: string[];
}

import type { UndoDecision } from '../../protocol/rollouts.js';
import { lastGood, type Revision } from '../../release/record.js';

/** The last good revision before the one that a Rollout made. Its workflows' IDs start with `idPrefix`. */
export function revisionBefore(revisions: Revision[], idPrefix: string): Revision | undefined {
  const first = revisions.findIndex(({ run }) => run.workflowId.startsWith(idPrefix));
  return first < 0 ? undefined : lastGood(revisions.slice(0, first));
}

/** What it takes to undo a Rollout in one release. `made` is the revision that its deploy reported making, if any. */
export function decideUndo(revisions: Revision[], idPrefix: string, made?: number): UndoDecision {
  const isOurs = ({ run }: Revision): boolean => run.workflowId.startsWith(idPrefix);
  const present = revisions.at(-1);
  if (made === undefined && !revisions.some(isOurs)) return { state: 'not-needed' };
  if (!present) return { state: 'deployed-since', reason: 'the release has been destroyed since' };
  if (!isOurs(present))
    return {
      state: 'deployed-since',
      revision: present.number,
      reason: `revision ${present.number} has been deployed since`,
    };
  // Its deploy had `rollbackOnFailure`.
  if (present.rollbackTo && present.outcome === 'succeeded')
    return { state: 'rolled-back', to: present.rollbackTo, revision: present.number };
  const before = revisionBefore(revisions, idPrefix);
  return before ? { from: present.number, to: before.number } : { state: 'first-install', revision: present.number };
}

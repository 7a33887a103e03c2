import type { RollbackPlan } from './rollback.js';

/** What a rollback would do to a target, for the terminal and the page. */
export function describeReturn({ to, isRemoved, reason }: RollbackPlan['targets'][number]): string {
  if (to) return `would return to revision ${to}`;
  return isRemoved ? 'would be removed, but for its data' : `would stay: ${reason}`;
}

import { runUrl } from '../../client/links.js';
import type { RevisionInfo } from '../../client/releases.js';
import type { RunRef } from '../../protocol/failures.js';
import { formatDuration } from '../../protocol/text.js';
import { oneLine } from './terminal.js';

export function outcomeOf({ outcome, rollbackTo }: RevisionInfo): string {
  return rollbackTo ? `${outcome} (rollback to ${rollbackTo})` : outcome;
}

export function tookOf({ startedAt, endedAt }: RevisionInfo): string {
  return endedAt ? formatDuration(Math.max(0, Date.parse(endedAt) - Date.parse(startedAt))) : '';
}

export function linkTo(run: RunRef): string {
  return runUrl(run) ?? `${run.workflowId} (${run.runId})`;
}

/** Who made a revision or a destroy, from what, and who approved it. */
export function authorshipOf({
  by,
  commit,
  note,
  params = {},
  approvals = [],
}: Pick<RevisionInfo, 'by' | 'commit' | 'note' | 'params' | 'approvals'>): string[] {
  const settings = Object.entries(params).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  const approved = approvals.map(
    ({ step, by = 'someone unnamed', at, comment, inAdvance }) =>
      `Approved: ${step}, by ${by} (as reported), at ${at}${inAdvance ? ', in advance' : ''}${comment ? `: ${comment}` : ''}`,
  );
  const lines = [
    by && `By: ${by} (as reported)`,
    commit && `Commit: ${commit}`,
    note && `Note: ${note}`,
    settings.length > 0 && `Parameters: ${settings.join(', ')}`,
    ...approved,
  ];
  return lines.flatMap((line) => (line ? oneLine(line) : []));
}

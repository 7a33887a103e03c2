import { runUrl } from '../../client/links.js';
import type { LogLine } from '../../inspect/logs.js';
import type { RevisionInfo } from '../../inspect/releases.js';
import type { RunRef } from '../../protocol/failures.js';
import { describeParams, formatDuration, listSome } from '../../protocol/text.js';
import { oneLine } from './terminal.js';

export function outcomeOf({ outcome, rollbackTo, restarts }: RevisionInfo): string {
  if (restarts) return `${outcome} (restart of ${listSome(restarts)})`;
  return rollbackTo ? `${outcome} (rollback to ${rollbackTo})` : outcome;
}

export function tookOf({ startedAt, endedAt }: Pick<RevisionInfo, 'startedAt' | 'endedAt'>): string {
  return endedAt ? formatDuration(Math.max(0, Date.parse(endedAt) - Date.parse(startedAt))) : '';
}

export function linkTo(run: RunRef): string {
  return runUrl(run) ?? `${run.workflowId} (${run.runId})`;
}

export function approvalsOf({ approvals = [] }: Pick<RevisionInfo, 'approvals'>): string {
  return approvals
    .map(({ step, by, inAdvance }) => `${step}${by ? ` by ${by}` : ''}${inAdvance ? ' in advance' : ''}`)
    .join(', ');
}

/** Who made a revision, from what, and who approved it. */
export function authorshipOf(
  revision: Pick<RevisionInfo, 'by' | 'commit' | 'note' | 'skippedGates' | 'partOf' | 'params' | 'approvals'>,
): string[] {
  const { by, commit, note, skippedGates } = revision;
  const facts = {
    'By (as reported)': by,
    Commit: commit,
    Note: note,
    'Gates skipped': skippedGates,
    'Part of': revision.partOf,
    Parameters: describeParams(revision.params),
    'Approved (as reported)': approvalsOf(revision),
  };
  return Object.entries(facts).flatMap(([title, value]) => (value ? oneLine(`${title}: ${value}`) : []));
}

export function logLine({ step, pod, container, text }: LogLine): string {
  return `[${step} ${pod}/${container}] ${text}`;
}

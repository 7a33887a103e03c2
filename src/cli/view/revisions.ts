import { runUrl } from '../../client/links.js';
import type { LogLine } from '../../inspect/logs.js';
import type { RunRef } from '../../protocol/failures.js';
import { describeParams, formatDuration, listSome, shortCommit, truncated } from '../../protocol/text.js';
import type { RevisionInfo } from '../../release/summaries.js';
import { fitted, oneLine, terminalWidth } from './terminal.js';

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
  revision: Pick<
    RevisionInfo,
    'by' | 'commit' | 'note' | 'skippedGates' | 'brokeFreeze' | 'partOf' | 'params' | 'approvals'
  >,
): string[] {
  const { by, commit, note, skippedGates } = revision;
  const facts = {
    'By (as reported)': by,
    Commit: commit,
    Note: note,
    'Gates skipped': skippedGates,
    'Freeze broken': revision.brokeFreeze,
    'Part of': revision.partOf,
    Parameters: describeParams(revision.params),
    'Approved (as reported)': approvalsOf(revision),
  };
  return Object.entries(facts).flatMap(([title, value]) => (value ? oneLine(`${title}: ${value}`) : []));
}

export function logLine({ step, pod, container, text }: LogLine): string {
  return `[${step} ${pod}/${container}] ${text}`;
}

/** In UTC, to the minute. */
export function shortTime(time: string): string {
  return time.replace(/:\d\d(\.\d+)?Z$/, 'Z');
}

export function withoutEmptyColumns(rows: string[][]): string[][] {
  return rows.map((row) => row.filter((_, column) => rows.slice(1).some((each) => each[column])));
}

const LONGEST_CELL = 40;

/** A short row for each revision, with what people said of it on the lines below. A destroy has a row of its own. */
export function historyTable(revisions: (RevisionInfo & { target?: string })[]): string[] {
  const targets = new Set(revisions.map(({ target }) => target));
  const entries = revisions.flatMap((revision) => {
    const { number, startedAt, destroyed, by = '', commit = '', version, params, target = '' } = revision;
    const where = targets.size > 1 ? target : '';
    const cells = [
      String(number),
      where,
      outcomeOf(revision),
      shortTime(startedAt),
      tookOf(revision),
      by,
      shortCommit(commit),
      truncated(describeParams(version?.params ?? params), LONGEST_CELL),
    ];
    const end = destroyed && {
      cells: [
        '-',
        where,
        'destroyed',
        shortTime(destroyed.startedAt),
        '',
        destroyed.by ?? '',
        shortCommit(destroyed.commit ?? ''),
        '',
      ],
      remarks: remarksOn(destroyed),
    };
    return [{ cells, remarks: remarksOn(revision) }, ...(end ? [end] : [])];
  });
  const header = ['REVISION', 'TARGET', 'OUTCOME', 'STARTED', 'TOOK', 'BY (REPORTED)', 'COMMIT', 'PARAMETERS'];
  const lines = fitted(withoutEmptyColumns([header, ...entries.map(({ cells }) => cells)]));
  return lines.flatMap((line, at) => [line, ...(entries[at - 1]?.remarks ?? [])]);
}

function remarksOn(
  revision: Pick<RevisionInfo, 'approvals' | 'note' | 'skippedGates' | 'brokeFreeze' | 'message'>,
): string[] {
  const { note, skippedGates, brokeFreeze, message } = revision;
  const remarks = {
    approved: approvalsOf(revision),
    note,
    'gates skipped': skippedGates,
    'freeze broken': brokeFreeze,
    message,
  };
  return Object.entries(remarks).flatMap(([title, text]) =>
    text ? truncated(`  ${title}: ${oneLine(text)}`, terminalWidth()) : [],
  );
}

import type { RevisionInfo } from '../../inspect/releases.js';
import { InvalidInput } from '../../protocol/problems.js';
import { truncated } from '../../protocol/text.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { printDiff } from '../view/diff.js';
import { approvalsOf, linkTo, outcomeOf, parametersOf, tookOf } from '../view/revisions.js';
import { print, printJson, table } from '../view/terminal.js';

const HEADER = [
  'REVISION',
  'OUTCOME',
  'STARTED',
  'TOOK',
  'BY (REPORTED)',
  'COMMIT',
  'PARAMETERS',
  'APPROVED',
  'NOTE',
  'GATES SKIPPED',
  'RUN',
  'MESSAGE',
];
const LONGEST_CELL = 60;

export async function history(name: string, flags: Flags): Promise<void> {
  const { namespace, output = 'text', diff, all } = flags;
  const client = await clientFor(flags);
  if (diff) return printDiff(await client.compare({ name, namespace }, diff), `${name}, revision ${diff.to}`, output);
  if (output !== 'text' && output !== 'json') throw new InvalidInput([{ message: `-o ${output} is for --diff` }]);
  const revisions = await client.history({ name, namespace }, { all });
  if (output === 'json') return printJson(revisions);

  const rows = [HEADER, ...revisions.flatMap(rowsOf)];
  const isShown = (column: number): boolean => HEADER[column] === 'MESSAGE' || rows.slice(1).some((row) => row[column]);
  print(table(rows.map((row) => row.filter((_, column) => isShown(column)))).join('\n'));
}

/** A destroy has a row of its own, after the last revision. */
function rowsOf(revision: RevisionInfo): string[][] {
  const { number, startedAt, destroyed, message = '' } = revision;
  const audit = (
    each: Pick<RevisionInfo, 'by' | 'commit' | 'note' | 'skippedGates' | 'params' | 'approvals' | 'run'>,
  ): string[] => [
    each.by ?? '',
    each.commit?.replace(/^([0-9a-f]{12})[0-9a-f]+/, '$1') ?? '',
    truncated(parametersOf(each), LONGEST_CELL),
    approvalsOf(each),
    truncated(each.note ?? '', LONGEST_CELL),
    truncated(each.skippedGates ?? '', LONGEST_CELL),
    linkTo(each.run),
  ];
  return [
    [String(number), outcomeOf(revision), startedAt, tookOf(revision), ...audit(revision), message],
    ...(destroyed ? [['-', 'destroyed', destroyed.startedAt, '', ...audit(destroyed), '']] : []),
  ];
}

import { InvalidInput } from '../../protocol/problems.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { printDiff } from '../view/diff.js';
import { authorshipOf, linkTo, outcomeOf, tookOf } from '../view/revisions.js';
import { print, printJson, table } from '../view/terminal.js';

export async function history(name: string, flags: Flags): Promise<void> {
  const { namespace, output = 'text', diff, all } = flags;
  const client = await clientFor(flags);
  if (diff) return printDiff(await client.compare({ name, namespace }, diff), `${name}, revision ${diff.to}`, output);
  if (output === 'markdown') throw new InvalidInput([{ message: '-o markdown is for --diff' }]);
  const revisions = await client.history({ name, namespace }, { all });
  if (output === 'json') return printJson(revisions);

  const cells = revisions.map((each) => [
    String(each.number),
    outcomeOf(each),
    each.startedAt,
    tookOf(each),
    linkTo(each.run),
    each.message ?? '',
  ]);
  const [header = '', ...rows] = table([['REVISION', 'OUTCOME', 'STARTED', 'TOOK', 'RUN', 'MESSAGE'], ...cells]);
  const detail = (lines: string[]): void => {
    if (output === 'text') for (const line of lines) print(`          ${line}`, 'dim');
  };
  print(header);
  for (const [index, revision] of revisions.entries()) {
    print(rows[index] ?? '');
    detail(authorshipOf(revision));
    if (!revision.destroyed) continue;
    print(`destroyed ${revision.destroyed.startedAt}  ${linkTo(revision.destroyed.run)}`);
    detail(authorshipOf(revision.destroyed));
  }
}

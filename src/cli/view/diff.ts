import type { Diff } from '../../inspect/diff.js';
import { formatProblem, type Problem } from '../../protocol/problems.js';
import { code, codeBlock, count } from '../../protocol/text.js';
import { printChanges, totalsOf } from './changes.js';
import { print, printJson } from './terminal.js';

export function printDiff(diff: Diff, title: string, format = 'text'): void {
  if (format === 'json') return printJson(diff);
  if (format === 'markdown') return print(markdownOf(diff, title));
  if (!diff.changed && diff.problems.length > 0) return;
  const brief = diff.steps.map((step) => ({ ...step, changes: step.changes.map(({ diff, ...change }) => change) }));
  printChanges(format === 'summary' ? brief : diff.steps);
}

/** GitHub refuses a comment of more than 65,536 characters. */
const LONGEST = 60_000;
const MOST_PROBLEMS = 20;

/** A diff for a pull request. If it is too long, the largest diffs are left out first, and then the last rows. */
export function markdownOf({ steps, problems, warnings }: Diff, title: string): string {
  const list = (heading: string, all: Problem[]): string[] => {
    const rows = all.slice(0, MOST_PROBLEMS).map((problem) => `- ${code(formatProblem(problem).slice(0, 1000))}`);
    const rest = all.length > rows.length ? [`- and ${all.length - rows.length} more`] : [];
    return all.length > 0 ? [`**${heading}**`, [...rows, ...rest].join('\n')] : [];
  };
  const head = [
    `### ${code(title)}: ${totalsOf(steps)}`,
    ...list('The deploy would be refused', problems),
    ...list('Warnings', warnings),
    ...list(
      'Decided when they start',
      steps.flatMap(({ name, unknown }) => (unknown ? { message: `${name}: ${unknown}` } : [])),
    ),
  ];
  let room = LONGEST - head.join('\n\n').length;
  const fits = (text: string): boolean => (room -= text.length + 2) >= 0;

  const changes = steps.flatMap(({ name, changes }) =>
    changes.map(({ action, object, note, diff }) => ({
      row: `- **${action}** ${code(object)} in ${code(name)}${note ? `: ${code(note)}` : ''}`,
      details: diff
        ? `<details><summary>Diff</summary>\n\n${codeBlock(diff, 'diff')}\n\n</details>`.replace(/^(?=.)/gm, '  ')
        : '',
    })),
  );
  const listed = changes.filter(({ row }) => fits(row));
  const drawn = new Set(
    listed.toSorted((a, b) => a.details.length - b.details.length).filter(({ details }) => !details || fits(details)),
  );
  const omissions = [
    changes.length > listed.length && count(changes.length - listed.length, 'more change'),
    listed.length > drawn.size && count(listed.length - drawn.size, 'diff'),
  ].filter(Boolean);
  return [
    ...head,
    ...listed.flatMap((each) => (drawn.has(each) && each.details ? [each.row, each.details] : [each.row])),
    ...(omissions.length > 0 ? [`Left out for length: ${omissions.join(' and ')}. \`falsework diff\` shows all.`] : []),
  ].join('\n\n');
}

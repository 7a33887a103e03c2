import type { Diff } from '../../inspect/diff.js';
import { formatProblem, type Problem } from '../../protocol/problems.js';
import { code, codeBlock, count, listSome } from '../../protocol/text.js';
import type { RolloutDiff } from '../../rollouts/client/diff.js';
import { printChanges, totalsOf } from './changes.js';
import { print, printJson } from './terminal.js';

export function printDiff(diff: Diff, title: string, format = 'text'): void {
  if (format === 'json') return printJson(diff);
  if (format === 'markdown') return print(markdownOf(diff, title));
  if (!diff.changed && diff.problems.length > 0) return;
  printSteps(diff.steps, format);
}

export function printRolloutDiff(diff: RolloutDiff, title: string, format = 'text'): void {
  if (format === 'json') return printJson(diff);
  // A target that is refused may list no changes, although it is not up to date.
  const groups = diff.groups.filter(({ changed }) => changed || diff.problems.length === 0);
  if (format === 'markdown') return print(markdownOfGroups({ ...diff, groups }, title));
  for (const { targets, steps } of groups) {
    print(`== ${count(targets.length, 'target')}: ${targets.join(', ')}`, 'bold');
    printSteps(steps, format);
  }
}

function printSteps(steps: Diff['steps'], format: string): void {
  const brief = steps.map((step) => ({ ...step, changes: step.changes.map(({ diff, ...change }) => change) }));
  printChanges(format === 'summary' ? brief : steps);
}

/** GitHub refuses a comment of more than 65,536 characters. */
const LONGEST = 60_000;
const MOST_PROBLEMS = 20;
const MOST_GROUPS = 20;

/** A summary, and then each group of targets, which share the room that is left. */
export function markdownOfGroups({ groups, problems, warnings, unreachable }: RolloutDiff, title: string): string {
  const changing = groups.filter(({ changed }) => changed);
  const sizeOf = (some: typeof groups): number => some.flatMap(({ targets }) => targets).length;
  const parts = [
    `### ${code(title)}: ${sizeOf(changing)} of ${count(sizeOf(groups) + unreachable.length, 'target')} would change`,
    ...listOf('The Rollout would be refused', problems),
    ...listOf('Warnings', warnings),
    ...listOf(
      'Not compared',
      unreachable.map(({ target, reason }) => ({ message: `${target}: ${reason}` })),
    ),
  ];
  const shown = changing.slice(0, MOST_GROUPS);
  for (const [index, { targets, steps }] of shown.entries()) {
    const room = (LONGEST - parts.join('\n\n').length) / (shown.length - index);
    parts.push(`#${markdownOf({ changed: true, steps, problems: [], warnings: [] }, listSome(targets, 10), room)}`);
  }
  const rest = changing.slice(MOST_GROUPS);
  if (rest.length > 0)
    parts.push(`Left out for length: ${count(sizeOf(rest), 'more target')}. \`falsework diff\` shows all.`);
  return parts.join('\n\n');
}

function listOf(heading: string, all: Problem[]): string[] {
  const rows = all.slice(0, MOST_PROBLEMS).map((problem) => `- ${code(formatProblem(problem).slice(0, 700))}`);
  const rest = all.length > rows.length ? [`- and ${all.length - rows.length} more`] : [];
  return all.length > 0 ? [`**${heading}**`, [...rows, ...rest].join('\n')] : [];
}

/** A diff for a pull request. If it is too long, the largest diffs are left out first, and then the last rows. */
export function markdownOf({ steps, problems, warnings }: Diff, title: string, longest = LONGEST): string {
  const head = [
    `### ${code(title)}: ${totalsOf(steps)}`,
    ...listOf('The deploy would be refused', problems),
    ...listOf('Warnings', warnings),
    ...listOf(
      'Decided when they start',
      steps.flatMap(({ name, unknown }) => (unknown ? { message: `${name}: ${unknown}` } : [])),
    ),
  ];
  let room = longest - head.join('\n\n').length;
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

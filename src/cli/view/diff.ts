import type { FleetDiff } from '../../fleet/fleet.js';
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

export function printFleetDiff(diff: FleetDiff, title: string, format = 'text'): void {
  if (format === 'json') return printJson(diff);
  if (format === 'markdown') return print(markdownOfFleet(diff, title));
  const shown = diff.releases.filter(({ changed }) => changed || diff.releases.length === 1);
  for (const release of shown) {
    if (diff.releases.length > 1) print(`=== ${release.name}`, 'bold');
    printRolloutDiff(release, release.name, format);
  }
  if (diff.releases.length !== 1) print(`${shown.length} of ${count(diff.releases.length, 'release')} would change.`);
}

function printSteps(steps: Diff['steps'], format: string): void {
  const brief = steps.map((step) => ({ ...step, changes: step.changes.map(({ diff, ...change }) => change) }));
  printChanges(format === 'summary' ? brief : steps);
}

/** GitHub refuses a comment of more than 65,536 characters. */
const LONGEST = 60_000;
const MOST_PROBLEMS = 20;
const MOST_GROUPS = 20;

const MOST_RELEASES = { listed: 100, detailed: 30 };

/** A summary of every release that needs a look, and then their diffs. A short one leaves its room to the others. */
function markdownOfFleet({ releases }: FleetDiff, title: string): string {
  const rankOf = ({ problems, unreachable, changed }: FleetDiff['releases'][number]): number =>
    [problems.length > 0, unreachable.length > 0, changed, true].indexOf(true);
  const notable = releases.filter((each) => rankOf(each) < 3).sort((a, b) => rankOf(a) - rankOf(b));
  const rows = notable.slice(0, MOST_RELEASES.listed).map((release) => {
    const changing = release.groups.filter(({ changed }) => changed);
    const totals =
      changing.length === 1
        ? totalsOf(changing[0]?.steps ?? [])
        : changing.length > 1
          ? `${changing.length} kinds of change.`
          : '';
    const state = ['**Would be refused.**', `**${count(release.unreachable.length, 'target')} not compared.**`][
      rankOf(release)
    ];
    return `| ${code(release.name)} | ${changing.flatMap(({ targets }) => targets).length} | ${[state, totals].filter(Boolean).join(' ')} |`;
  });
  const head = [
    `## ${title}: ${releases.filter(({ changed }) => changed).length} of ${count(releases.length, 'release')} would change`,
    ...(rows.length > 0
      ? [['| Release | Targets that change | Change |', '| --- | --- | --- |', ...rows].join('\n')]
      : []),
    ...(notable.length > rows.length ? [`And ${count(notable.length - rows.length, 'more release')}.`] : []),
  ];

  let room = LONGEST - head.join('\n\n').length;
  const detailed = notable
    .slice(0, MOST_RELEASES.detailed)
    .map((release) => ({ release, text: markdownOfGroups(release, release.name) }));
  for (const [index, each] of detailed.toSorted((a, b) => a.text.length - b.text.length).entries()) {
    const share = room / (detailed.length - index);
    if (each.text.length > share) each.text = markdownOfGroups(each.release, each.release.name, share * 0.9);
    if (each.text.length > share) each.text = '';
    room -= each.text.length + 2;
  }
  const texts = detailed.map(({ text }) => text).filter(Boolean);
  const rest =
    notable.length > texts.length
      ? [
          `Left out for length: the details of ${count(notable.length - texts.length, 'release')}. \`falsework diff\` shows all.`,
        ]
      : [];
  return [...head, ...texts, ...rest].join('\n\n');
}

/** A summary, and then each group of targets, which share the room that is left. */
function markdownOfGroups(
  { groups, problems, warnings, unreachable }: RolloutDiff,
  title: string,
  longest = LONGEST,
): string {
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
    const room = (longest - parts.join('\n\n').length) / (shown.length - index);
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

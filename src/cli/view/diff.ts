import type { Diff } from '../../inspect/diff.js';
import { printChanges } from './changes.js';
import { markdownOf } from './markdown.js';
import { print, printJson } from './terminal.js';

export function printDiff(diff: Diff, title: string, format = 'text'): void {
  if (format === 'json') return printJson(diff);
  if (format === 'markdown') return print(markdownOf(diff, title));
  if (!diff.changed && diff.problems.length > 0) return;
  const brief = diff.steps.map((step) => ({ ...step, changes: step.changes.map(({ diff, ...change }) => change) }));
  printChanges(format === 'summary' ? brief : diff.steps);
}

import type { Diff } from '../../inspect/diff.js';
import { count } from '../../protocol/text.js';
import type { ChangeAction } from '../../protocol/workflows.js';
import { print } from './terminal.js';

const STYLES = {
  create: 'green',
  update: 'yellow',
  replace: 'magenta',
  adopt: 'cyan',
  delete: 'red',
  keep: 'dim',
} as const;
const LINE_STYLES: Record<string, 'green' | 'red' | 'dim'> = { '+': 'green', '-': 'red', '@': 'dim' };

/** Prints what a run would do, step by step, with each object's diff if there is one. */
export function printChanges(steps: Diff['steps']): void {
  for (const { name, needs, changes, omitted, unknown } of steps) {
    if (changes.length === 0 && !unknown) continue;
    print(needs.length > 0 ? `${name} (after ${needs.join(', ')})` : name, 'bold');
    if (unknown) print(`  unknown: it is decided when it starts, since ${unknown}`, 'yellow');
    for (const { action, object, note, diff = '' } of changes) {
      print(`  ${action.padEnd(7)} ${object}${note ? `: ${note}` : ''}`, STYLES[action]);
      for (const line of diff.split('\n').filter(Boolean)) print(`    ${line}`, LINE_STYLES[line.charAt(0)]);
    }
    if (omitted) print(`  and ${omitted} more`);
  }
  print(totalsOf(steps));
}

/** `1 to create, 2 to update.` */
export function totalsOf(steps: Diff['steps']): string {
  const totals = new Map<ChangeAction, number>();
  for (const { action } of steps.flatMap(({ changes }) => changes)) totals.set(action, (totals.get(action) ?? 0) + 1);
  const unlisted = steps.reduce((sum, { omitted = 0 }) => sum + omitted, 0);
  const unknown = steps.filter(({ unknown }) => unknown).length;
  const parts = [
    ...[...totals].map(([action, amount]) => `${amount} to ${action}`),
    ...(unknown > 0 ? [`${count(unknown, 'step')} known after deploy`] : []),
    ...(unlisted > 0 ? [`and ${unlisted} more changes that are not listed`] : []),
  ];
  return parts.length > 0 ? `${parts.join(', ')}.` : 'Nothing would change.';
}

export function printList(title: string, items: string[] = []): void {
  if (items.length > 0) print([`${title}:`, ...items].join('\n  '));
}

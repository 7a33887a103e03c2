import { styleText } from 'node:util';
import { formatProblem, type Problem } from '../../protocol/problems.js';
import { truncated } from '../../protocol/text.js';

export type Style = Parameters<typeof styleText>[0];

/** Log lines, names and messages come from others. None may move the cursor, set the title or reverse the text. */
export function plain(text: string): string {
  return text
    .replace(/\p{Cc}\[[\d;]*m/gu, '')
    .replace(
      /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

export function oneLine(text: string): string {
  return plain(text).replace(/\s+/g, ' ');
}

/** Takes text that is already {@link plain}. */
export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stderr): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** For the result, which a script may read. */
export function print(text: string, style?: Style): void {
  process.stdout.write(`${paint(style, plain(text), process.stdout)}\n`);
}

export function printJson(value: unknown): void {
  // JSON escapes the other control characters itself.
  const json = JSON.stringify(value, null, 2).replace(
    /[\u007f-\u009f]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  );
  process.stdout.write(`${json}\n`);
}

/** For progress and advice, which go beside the result. */
export function note(text: string, style?: Style): void {
  process.stderr.write(`${paint(style, plain(text))}\n`);
}

export function warn(warnings: Problem[] = []): void {
  for (const warning of new Set(warnings.map(formatProblem))) note(`warning: ${warning}`, 'yellow');
}

/** Rows with aligned columns. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** A pipe has no width. */
export function terminalWidth(): number {
  return Number(process.env.COLUMNS) || process.stdout.columns || Infinity;
}

const NARROWEST_COLUMN = 8;

/** A table that fits the terminal. The widest columns are cut, except the first. */
export function fitted(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const totalWith = (most: number): number =>
    widths.reduce((sum, width, column) => sum + 2 + (column > 0 ? Math.min(width, most) : width), -2);
  let most = Math.max(...widths);
  while (most > NARROWEST_COLUMN && totalWith(most) > terminalWidth()) most--;
  return table(cells.map((row) => row.map((cell, column) => (column > 0 ? truncated(cell, most) : cell))));
}

/** Resolves at the first Ctrl-C or SIGTERM. A second one ends the process, as it would by default. */
export function interruption(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const hear = (signal: NodeJS.Signals): void => {
      process.off('SIGINT', hear).off('SIGTERM', hear);
      resolve(signal);
    };
    process.on('SIGINT', hear).on('SIGTERM', hear);
  });
}

import { formatProblem, type Problem } from '../../protocol/problems.js';
import { truncated } from '../../protocol/text.js';
import { note, oneLine, paint, table, type Style } from './terminal.js';

/** Shows work as it goes: rows that are redrawn on a terminal, and elsewhere a line for each change. */
export abstract class Screen<Shown extends { warnings: Problem[] }> {
  private readonly isLive = process.stderr.isTTY && process.env.TERM !== 'dumb' && !process.env.CI;
  private readonly said = new Set<string>();
  private height = 0;

  show(progress: Shown): void {
    this.warn(progress.warnings);
    if (this.isLive) this.draw(progress);
    else this.log(progress);
  }

  /** Each is said once. */
  warn(warnings: Problem[]): void {
    for (const warning of warnings) this.sayOnce(`warning: ${formatProblem(warning)}`);
  }

  /** A line that stays. */
  say(text: string, style: Style = 'yellow'): void {
    this.close();
    note(text, style);
  }

  close(): void {
    if (this.height > 0) process.stderr.write(`\x1b[${this.height}F\x1b[J`);
    this.height = 0;
  }

  protected abstract draw(progress: Shown): void;
  protected abstract log(progress: Shown): void;

  /** How many rows fit. */
  protected get room(): number {
    return Math.max(3, (process.stderr.rows || 24) - 4);
  }

  protected sayOnce(text: string, key = text): void {
    if (this.isNews(key)) this.say(text);
  }

  /** True only the first time that it is asked. */
  protected isNews(key: string): boolean {
    return this.said.size < this.said.add(key).size;
  }

  protected redraw(rows: string[][], styles: (Style | undefined)[], footer: string): void {
    const fit = (line: string): string => truncated(line, (process.stderr.columns || 80) - 1);
    const lines = [...table(rows).map((line, index) => paint(styles[index], fit(line))), fit(oneLine(footer))];
    const up = this.height > 0 ? `\x1b[${this.height}F` : '';
    process.stderr.write(`${up}${lines.map((line) => `${line}\x1b[K\n`).join('')}\x1b[J`);
    this.height = lines.length;
  }
}

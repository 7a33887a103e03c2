import { formatProblem } from '../../protocol/problems.js';
import { describeTarget, describeWave, type RolloutProgress } from '../../rollouts/protocol.js';
import { formatDuration } from '../../protocol/text.js';
import { note, oneLine, paint, table } from './terminal.js';

type Row = [wave: string, target: string, state: string, detail: string];

const STYLES: Record<string, 'green' | 'red' | 'yellow' | 'cyan' | 'dim'> = {
  pending: 'dim',
  skipped: 'dim',
  approval: 'yellow',
  deploying: 'cyan',
  baking: 'cyan',
  'rolling back': 'cyan',
  ready: 'green',
  done: 'green',
  failed: 'red',
  'not rolled back': 'red',
  'left alone': 'yellow',
  'left in place': 'yellow',
};
const HEADER: Row = ['WAVE', 'TARGET', 'STATE', 'DETAIL'];
/** Without a terminal, a changing detail is logged no more often than this. */
const QUIET_MS = 30_000;

export function rolloutTable(progress: RolloutProgress): string[] {
  return table([HEADER, ...rowsOf(progress)]);
}

/** Shows a Rollout as it goes: a table that is redrawn on a terminal, and elsewhere a line for each change. */
export class RolloutView {
  private readonly isLive = process.stderr.isTTY && process.env.TERM !== 'dumb' && !process.env.CI;
  private readonly told = new Map<string, { state: string; detail: string; at: number }>();
  private readonly warned = new Set<string>();
  private height = 0;

  show(progress: RolloutProgress): void {
    for (const warning of progress.warnings.map(formatProblem)) {
      if (!this.warned.has(warning)) this.say(`warning: ${warning}`);
      this.warned.add(warning);
    }
    if (this.isLive) this.draw(progress);
    else this.log(progress);
  }

  say(text: string): void {
    this.close();
    note(text, 'yellow');
  }

  close(): void {
    if (this.height > 0) process.stderr.write(`\x1b[${this.height}F\x1b[J`);
    this.height = 0;
  }

  private log(progress: RolloutProgress): void {
    const elapsed = formatDuration(Math.max(0, Date.now() - progress.startedAt)).padStart(5);
    const own: Row = ['', `rollout ${progress.name}`, progress.phase, progress.cause ?? ''];
    for (const [wave, target, state, detail] of [own, ...rowsOf(progress)]) {
      const subject = target || `wave ${wave}`;
      const before = this.told.get(subject) ?? { state: 'pending', detail: '', at: 0 };
      if (before.state === state && (before.detail === detail || Date.now() - before.at < QUIET_MS)) continue;
      this.told.set(subject, { state, detail, at: Date.now() });
      note(`[${elapsed}] ${oneLine([subject, state, detail].filter(Boolean).join(': '))}`);
    }
  }

  private draw(progress: RolloutProgress): void {
    const [columns, room] = [process.stderr.columns || 80, Math.max(3, (process.stderr.rows || 24) - 4)];
    const all = rowsOf(progress);
    const isQuiet = ([, target, state]: Row): boolean => target !== '' && /^(pending|ready|rolled back)$/.test(state);
    const rows = [HEADER, ...(all.length > room ? all.filter((row) => !isQuiet(row)).slice(0, room) : all)];
    const fit = (line: string): string => (line.length < columns ? line : `${line.slice(0, columns - 2)}…`);
    const ready = progress.targets.filter(({ state, undo }) => state === 'ready' && !undo).length;
    const lines = table(rows).map((line, index) => paint(STYLES[rows[index]?.[2] ?? ''], fit(line)));
    lines.push(fit(`${progress.phase}, ${ready} of ${progress.targets.length} ready`));
    const up = this.height > 0 ? `\x1b[${this.height}F` : '';
    process.stderr.write(`${up}${lines.map((line) => `${line}\x1b[K\n`).join('')}\x1b[J`);
    this.height = lines.length;
  }
}

function rowsOf({ name, waves, targets }: RolloutProgress): Row[] {
  return waves.flatMap((wave): Row[] => [
    [wave.name, '', wave.state, describeWave(wave, name)],
    ...targets
      .filter((target) => target.wave === wave.name)
      .map((target): Row => ['', target.name, describeTarget(target).state, describeTarget(target).detail]),
  ]);
}

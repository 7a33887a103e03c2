import { approveCommand } from '../../protocol/approvals.js';
import { formatProblem } from '../../protocol/problems.js';
import { changeLines, type Progress, type StepProgress, type StepState } from '../../protocol/progress.js';
import { count, formatDuration } from '../../protocol/text.js';
import { note, oneLine, paint, table } from './terminal.js';

export interface ProgressView {
  show(progress: Progress): void;
  /** A line that stays. */
  say(text: string, style?: 'dim'): void;
  close(): void;
}

const LOOKS: Record<StepState, { mark: string; style?: 'green' | 'red' | 'yellow' | 'cyan' | 'dim' }> = {
  pending: { mark: '·', style: 'dim' },
  approval: { mark: '?', style: 'yellow' },
  running: { mark: '›', style: 'cyan' },
  ready: { mark: '✓', style: 'green' },
  unchanged: { mark: '=', style: 'dim' },
  failed: { mark: '✗', style: 'red' },
  stopped: { mark: '-', style: 'dim' },
};
/** A changing reason is logged no more often than this. */
const QUIET_MS = 5000;

export function createProgressView(): ProgressView {
  return process.stderr.isTTY && process.env.TERM !== 'dumb' && !process.env.CI ? new LiveView() : new LineView();
}

abstract class View implements ProgressView {
  private readonly warned = new Set<string>();
  private hasListedChanges = false;

  show(progress: Progress): void {
    for (const warning of progress.warnings.map(formatProblem)) {
      if (!this.warned.has(warning)) this.say(`warning: ${warning}`);
      this.warned.add(warning);
    }
    if (!this.hasListedChanges && progress.changes?.total && progress.steps.some(({ state }) => state === 'approval')) {
      this.say([`Revision ${progress.revision} makes these changes:`, ...changeLines(progress)].join('\n  '));
      this.hasListedChanges = true;
    }
    this.draw(progress);
  }

  say(text: string, style?: 'dim'): void {
    note(text, style ?? 'yellow');
  }

  close(): void {}

  protected abstract draw(progress: Progress): void;
}

/** For logs: a line whenever something has changed. */
class LineView extends View {
  private readonly told = new Map<string, { state?: StepState; text: string; at: number }>();

  protected draw(progress: Progress): void {
    const happened = progress.steps.filter(({ startedAt }) => startedAt !== undefined);
    const timeOf = (step: StepProgress): number => step.endedAt ?? Infinity;
    for (const step of happened.sort((a, b) => timeOf(a) - timeOf(b) || 0)) {
      this.tell(step.name, `${step.name}: ${step.state}: ${detailOf(step, progress)}`, progress, step);
    }
    const headline = headlineOf(progress);
    if (headline) this.tell('', headline, progress);
  }

  private tell(key: string, text: string, { startedAt }: Progress, step?: StepProgress): void {
    const before = this.told.get(key);
    if (before && before.state === step?.state && (before.text === text || Date.now() - before.at < QUIET_MS)) return;
    // The first reason is worth a line at once.
    this.told.set(key, { state: step?.state, text, at: !step || step.reason ? Date.now() : 0 });
    note(`[${formatDuration(Math.max(0, (step?.endedAt ?? Date.now()) - startedAt)).padStart(5)}] ${oneLine(text)}`);
  }
}

/** For a terminal: one row for each step, redrawn in place. */
class LiveView extends View {
  private height = 0;
  private readonly prompted = new Set<string>();

  override say(text: string, style?: 'dim'): void {
    this.close();
    super.say(text, style);
  }

  override close(): void {
    if (this.height > 0) process.stderr.write(`\x1b[${this.height}F\x1b[J`);
    this.height = 0;
  }

  protected draw(progress: Progress): void {
    // A row is cut to the terminal's width, so a prompt also gets a line that stays.
    for (const step of progress.steps.filter(({ name, state }) => state === 'approval' && !this.prompted.has(name))) {
      this.prompted.add(step.name);
      this.say(oneLine(`${step.name}: ${detailOf(step, progress)}`));
    }
    const { columns, rows } = process.stderr;
    const room = Math.max(3, (rows || 24) - 3);
    const isBusy = ({ state }: StepProgress): boolean => ['running', 'approval', 'failed'].includes(state);
    const steps = progress.steps.length > room ? progress.steps.filter(isBusy).slice(0, room) : progress.steps;
    const elapsed = ({ startedAt, endedAt = Date.now() }: StepProgress): string =>
      startedAt ? formatDuration(Math.max(0, endedAt - startedAt)) : '';
    const cells = steps.map((step) => [
      LOOKS[step.state].mark,
      step.name,
      elapsed(step),
      step.state === 'approval' ? 'waits for approval' : detailOf(step, progress),
    ]);
    const done = progress.steps.filter(({ state }) => state === 'ready' || state === 'unchanged').length;
    const footer =
      headlineOf(progress) ??
      (progress.steps.length > 0
        ? `${done} of ${count(progress.steps.length, 'step')} done`
        : 'comparing with the cluster');
    const fit = (line: string): string =>
      line.length < (columns || 80) ? line : `${line.slice(0, (columns || 80) - 2)}…`;
    const lines = table(cells).map((line, index) => paint(LOOKS[steps[index]?.state ?? 'pending'].style, fit(line)));
    lines.push(fit(oneLine(footer)));
    const up = this.height > 0 ? `\x1b[${this.height}F` : '';
    process.stderr.write(`${up}${lines.map((line) => `${line}\x1b[K\n`).join('')}\x1b[J`);
    this.height = lines.length;
  }
}

function detailOf({ name, state, reason, summary }: StepProgress, { release, revision }: Progress): string {
  if (state !== 'approval') return reason ?? summary;
  return [reason, release && `run: ${approveCommand(release, name, revision)}`].filter(Boolean).join(' ');
}

function headlineOf({ phase, reason }: Progress): string | undefined {
  return reason ?? (phase === 'rolling-back' ? 'rolling back' : undefined);
}

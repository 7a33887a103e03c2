import { approveCommand } from '../../protocol/approvals.js';
import { changeLines, type Progress, type StepProgress, type StepState } from '../../protocol/progress.js';
import { count, formatDuration } from '../../protocol/text.js';
import { Screen } from './screen.js';
import { note, oneLine, type Style } from './terminal.js';

const LOOKS: Record<StepState, { mark: string; style: Style }> = {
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

/** One row, or one line, for each step. */
export class ProgressView extends Screen<Progress> {
  private readonly told = new Map<string, { state?: StepState; text: string; at: number }>();

  override show(progress: Progress): void {
    if (progress.changes?.total && progress.steps.some(({ state }) => state === 'approval'))
      this.sayOnce(
        [`Revision ${progress.revision} makes these changes:`, ...changeLines(progress)].join('\n  '),
        'changes',
      );
    super.show(progress);
  }

  protected log(progress: Progress): void {
    const happened = progress.steps.filter(({ startedAt }) => startedAt !== undefined);
    const timeOf = (step: StepProgress): number => step.endedAt ?? Infinity;
    for (const step of happened.sort((a, b) => timeOf(a) - timeOf(b) || 0))
      this.tell(step.name, `${step.name}: ${step.state}: ${detailOf(step, progress)}`, progress, step);
    const headline = headlineOf(progress);
    if (headline) this.tell('', headline, progress);
  }

  protected draw(progress: Progress): void {
    const { steps: all } = progress;
    // A row is cut to the terminal's width, so a prompt also gets a line that stays.
    for (const step of all.filter(({ state }) => state === 'approval'))
      this.sayOnce(oneLine(`${step.name}: ${detailOf(step, progress)}`));
    const isBusy = ({ state }: StepProgress): boolean => ['running', 'approval', 'failed'].includes(state);
    const steps = all.length > this.room ? all.filter(isBusy).slice(0, this.room) : all;
    const elapsed = ({ startedAt, endedAt = Date.now() }: StepProgress): string =>
      startedAt ? formatDuration(Math.max(0, endedAt - startedAt)) : '';
    const rows = steps.map((step) => [
      LOOKS[step.state].mark,
      step.name,
      elapsed(step),
      step.state === 'approval' ? 'waits for approval' : detailOf(step, progress),
    ]);
    const done = all.filter(({ state }) => state === 'ready' || state === 'unchanged').length;
    const footer = all.length > 0 ? `${done} of ${count(all.length, 'step')} done` : 'comparing with the cluster';
    const styles = steps.map(({ state }) => LOOKS[state].style);
    this.redraw(rows, styles, headlineOf(progress) ?? footer);
  }

  private tell(key: string, text: string, { startedAt }: Progress, step?: StepProgress): void {
    const before = this.told.get(key);
    if (before && before.state === step?.state && (before.text === text || Date.now() - before.at < QUIET_MS)) return;
    // The first reason is worth a line at once.
    this.told.set(key, { state: step?.state, text, at: !step || step.reason ? Date.now() : 0 });
    note(`[${formatDuration(Math.max(0, (step?.endedAt ?? Date.now()) - startedAt)).padStart(5)}] ${oneLine(text)}`);
  }
}

function detailOf({ name, state, reason, summary }: StepProgress, { release, revision }: Progress): string {
  if (state !== 'approval') return reason ?? summary;
  return [reason, release && `run: ${approveCommand(release, name, revision)}`].filter(Boolean).join(' ');
}

function headlineOf({ phase, reason }: Progress): string | undefined {
  return reason ?? (phase === 'rolling-back' ? 'rolling back' : undefined);
}

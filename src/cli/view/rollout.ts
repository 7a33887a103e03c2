import { formatProblem, type Problem } from '../../protocol/problems.js';
import { formatDuration } from '../../protocol/text.js';
import type { RolloutProgress } from '../../rollouts/protocol.js';
import { describeReviews, describeTarget, describeWave, withoutTargets } from '../../rollouts/text.js';
import { Screen } from './screen.js';
import { note, oneLine, table, type Style } from './terminal.js';

type Row = [wave: string, target: string, state: string, detail: string];

const STYLES: Record<string, Style> = {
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
  held: 'yellow',
};
const HEADER: Row = ['WAVE', 'TARGET', 'STATE', 'DETAIL'];
/** Without a terminal, a changing detail is logged no more often than this. */
const QUIET_MS = 30_000;

export function rolloutTable(progress: RolloutProgress): string[] {
  return table([HEADER, ...rowsOf(progress)]);
}

/** For the wave that waits for approval, if one does. */
export function reviewLines(progress: RolloutProgress): string[] {
  const waiting = progress.waves.filter(({ state }) => state === 'approval');
  return waiting.map((wave) =>
    [
      `Wave ${wave.name} would make these changes:`,
      ...describeReviews(progress, wave).map(oneRow),
      describeWave(wave, progress),
    ].join('\n  '),
  );
}

function oneRow(line: string): string {
  return line.replaceAll('\n', ' ');
}

export class RolloutView extends Screen<RolloutProgress> {
  private readonly told = new Map<string, { state: string; detail: string; at: number }>();
  private hasQueued = false;

  override show(progress: RolloutProgress): void {
    const { name, phase } = progress;
    this.hasQueued ||= phase === 'queued';
    if (this.hasQueued && (phase === 'validating' || phase === 'running'))
      this.sayOnce(`Rolling out ${name}: its turn has come.`);
    for (const line of reviewLines(progress)) this.sayOnce(line);
    // A warning gathers targets. It is said when it has some, and at the end again if it has gained more.
    const isNew = (warning: Problem): boolean => this.isNews(formatProblem(withoutTargets(warning)));
    const isSettling = phase === 'validating' || phase === 'rolling-back';
    super.show({ ...progress, warnings: isSettling ? [] : progress.warnings.filter(isNew) });
  }

  protected log(progress: RolloutProgress): void {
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

  protected draw(progress: RolloutProgress): void {
    const all = rowsOf(progress);
    const isQuiet = ([, target, state]: Row): boolean => target !== '' && /^(pending|ready|rolled back)$/.test(state);
    const rows = [HEADER, ...(all.length > this.room ? all.filter((row) => !isQuiet(row)).slice(0, this.room) : all)];
    const ready = progress.targets.filter(({ state, undo }) => state === 'ready' && !undo).length;
    const styles = rows.map(([, , state]) => STYLES[state]);
    this.redraw(rows, styles, `${progress.phase}, ${ready} of ${progress.targets.length} ready`);
  }
}

function rowsOf(progress: RolloutProgress): Row[] {
  const { waves, targets } = progress;
  return waves.flatMap((wave): Row[] => [
    [wave.name, '', wave.state, describeWave(wave, progress)],
    ...targets
      .filter((target) => target.wave === wave.name)
      .map((target): Row => {
        const { state, detail } = describeTarget(target, progress);
        return ['', target.name, state, detail];
      }),
  ]);
}

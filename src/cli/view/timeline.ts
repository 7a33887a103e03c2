import { criticalPath, type Progress, type StepProgress } from '../../protocol/progress.js';
import { formatDuration } from '../../protocol/text.js';
import { table } from './terminal.js';

type Timed = StepProgress & { startedAt: number; endedAt: number };

const WIDTH = 30;
const MOST_ROWS = 25;

export function drawTimeline({ steps, startedAt }: Progress): string[] {
  const timed = steps.filter((step): step is Timed => step.startedAt !== undefined && step.endedAt !== undefined);
  if (timed.length === 0) return [];
  const critical = criticalPath(steps);
  const took = (step: Timed): number => step.endedAt - step.startedAt;
  const byInterest = timed.toSorted(
    (a, b) => Number(critical.has(b.name)) - Number(critical.has(a.name)) || took(b) - took(a),
  );
  const shown = new Set(byInterest.slice(0, MOST_ROWS));
  const total = Math.max(1, ...timed.map(({ endedAt }) => endedAt - startedAt));
  const column = (time: number): number => Math.max(0, Math.round(((time - startedAt) / total) * WIDTH));
  const rows = timed.filter((step) => shown.has(step)).sort((a, b) => a.startedAt - b.startedAt);
  const labels = table(rows.map((step) => [step.name, formatDuration(took(step))]));
  const margin = Math.max(...labels.map(({ length }) => length));
  const lines = rows.map((step, index) => {
    const from = Math.min(WIDTH - 1, column(step.startedAt));
    const bar = (critical.has(step.name) ? '█' : '░').repeat(Math.max(1, column(step.endedAt) - from));
    const outcome = step.state === 'ready' ? '' : `${step.state}: `;
    return `  ${labels[index]?.padEnd(margin)}  ${(' '.repeat(from) + bar).padEnd(WIDTH)}  ${outcome}${step.summary}`;
  });
  const hidden = timed.length > rows.length ? `; ${timed.length - rows.length} more steps are not shown` : '';
  return ['', ...lines, `  ${formatDuration(total)} in all; █ is the critical path${hidden}`, ''];
}

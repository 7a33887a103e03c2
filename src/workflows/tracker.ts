import { defineQuery, log, metricMeter, setCurrentDetails, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Problem } from '../protocol/problems.js';
import type { Progress, StepProgress, StepState } from '../protocol/progress.js';
import { PROGRESS_QUERY, releaseLabel } from '../protocol/workflows.js';

const MOST_WARNINGS = 100;
const MOST_STEPS_DETAILED = 60;

/** What a run tells the outside about itself: the `progress` query, the UI's details, logs and metrics. */
export class Tracker {
  readonly progress: Progress = {
    phase: 'opening',
    startedAt: workflowInfo().startTime.getTime(),
    steps: [],
    warnings: [],
  };
  private readonly steps = new Map<string, StepProgress>();

  constructor() {
    setHandler(defineQuery<Progress>(PROGRESS_QUERY), () => this.progress, { description: "Each step's state" });
  }

  add(step: StepProgress): void {
    this.steps.set(step.name, step);
    this.progress.steps.push(step);
  }

  enter(phase: Progress['phase']): void {
    this.progress.phase = phase;
    this.describe();
  }

  set(name: string, state: StepState, reason?: string): void {
    const step = this.steps.get(name);
    if (!step) return;
    const now = Date.now();
    const hasEnded = state !== 'running' && state !== 'approval';
    Object.assign(step, { state, reason, startedAt: step.startedAt ?? now, endedAt: hasEnded ? now : undefined });
    log.info(`Step ${state}`, { ...this.labels, step: name, reason });
    if (hasEnded) {
      const histogram = metricMeter.createHistogram(
        'falsework_step_duration',
        'int',
        'ms',
        'From first apply to the end',
      );
      histogram.record(now - (step.startedAt ?? now), { state });
    }
    this.describe();
  }

  warn(warnings: Problem[] = []): void {
    const known = this.progress.warnings;
    for (const warning of warnings) {
      if (known.length < MOST_WARNINGS && !known.some(({ message }) => message === warning.message))
        known.push(warning);
    }
  }

  end(outcome: string): void {
    this.enter('done');
    log.info('Run ended', { ...this.labels, outcome });
    metricMeter.createCounter('falsework_runs_total', undefined, 'Deploys, rollbacks and destroys').add(1, { outcome });
  }

  private get labels(): Record<string, unknown> {
    const { release, revision } = this.progress;
    return { release: release && releaseLabel(release), revision };
  }

  private describe(): void {
    const { release, revision, phase, steps } = this.progress;
    const shown =
      steps.length > MOST_STEPS_DETAILED
        ? steps.filter(({ state }) => state === 'running' || state === 'failed')
        : steps;
    const rows = shown
      .slice(0, MOST_STEPS_DETAILED)
      .map(({ name, state, summary }) => `- \`${name}\` **${state}**: ${summary.replace(/[^\w ,:.-]/g, '')}`);
    const title = [release && `Release ${releaseLabel(release)}`, revision && `revision ${revision}`, phase];
    setCurrentDetails([title.filter(Boolean).join(', '), '', ...rows].join('\n'));
  }
}

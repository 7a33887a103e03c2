import { defineQuery, isCancellation, log, metricMeter, setHandler, workflowInfo } from '@temporalio/workflow';
import type { RunOutline, RunRequest } from '../engine/contract.js';
import type { Approval } from '../protocol/approvals.js';
import { runErrorIn, StepFailed } from '../protocol/failures.js';
import { distinct, type Problem } from '../protocol/problems.js';
import { STAGES, type Progress, type StepProgress, type StepState } from '../protocol/progress.js';
import { janitorId, PROGRESS_QUERY, releaseLabel, type ReleaseRef, type Verb } from '../protocol/workflows.js';
import { asCancellation } from './activities.js';
import { detailsOf, detailsUpdater, type RunStory } from './details.js';

/** What a run tells the outside about itself: the `progress` query, the UI's details, logs and metrics. It decides nothing. */
export class ProgressTracker {
  readonly progress: Progress = {
    phase: 'opening',
    startedAt: workflowInfo().startTime.getTime(),
    steps: [],
    warnings: [],
  };
  readonly story: RunStory = { verb: 'deploy', waits: new Map(), approvals: new Map() };
  private readonly steps = new Map<string, StepProgress>();
  private readonly describe = detailsUpdater(() => detailsOf(this.progress, this.story));

  constructor() {
    setHandler(defineQuery<Progress>(PROGRESS_QUERY), () => this.progress, { description: "Each step's state" });
  }

  get warnings(): Problem[] {
    return this.progress.warnings;
  }

  begin(verb: Verb, release: ReleaseRef | undefined, options: RunRequest['options'] = {}): void {
    const { by, commit, note, dryRun: isDryRun, keepObjects: keepsObjects } = options;
    Object.assign(this.story, { verb, by, commit, note, isDryRun, keepsObjects });
    this.progress.release = release;
    this.describe();
  }

  /** What the run would do, which is all that a dry run has to say. */
  preview({ revision, rollbackTo, changes, warnings }: RunOutline): void {
    Object.assign(this.progress, { revision, rollbackTo, changes });
    this.warn(warnings);
  }

  /** Lists the run's steps and stages, in the order in which they run. */
  plan({ verb, release }: RunRequest, outline: RunOutline): void {
    const stage = (name: string, summary: string | false | undefined): StepProgress[] =>
      summary ? [{ name, needs: [], summary, state: 'pending' }] : [];
    this.progress.steps = [
      ...stage(STAGES.delete, verb === 'destroy' && outline.leaving),
      ...outline.steps.map(({ work, ...step }): StepProgress => ({ ...step, state: work ? 'pending' : 'unchanged' })),
      ...stage(STAGES.helpers, outline.helpers),
      ...stage(STAGES.prune, verb !== 'destroy' && outline.leaving),
      ...stage(STAGES.namespace, outline.deletesNamespace && `Namespace ${release.namespace}`),
    ];
    for (const step of this.progress.steps) this.steps.set(step.name, step);
    if (outline.ticket)
      this.story.janitor = { workflowId: janitorId(outline.ticket.runId), namespace: workflowInfo().namespace };
    this.progress.reason = undefined;
    this.preview(outline);
    this.enter('running');
  }

  /** Keeps the state of a step or a stage in line with how its work goes. */
  async track(name: string, work: () => Promise<unknown>): Promise<void> {
    this.set(name, 'running');
    try {
      await work();
      this.set(name, 'ready');
    } catch (error) {
      const known = runErrorIn(error);
      if (known instanceof StepFailed) this.set(name, 'failed', known.failure.cause);
      else this.set(name, known || isCancellation(asCancellation(error)) ? 'stopped' : 'failed');
      throw error;
    }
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

  /** Notes why a step waits or, without a step, why the opening does. */
  wait(step: string | undefined, reason: string): void {
    if (step === undefined) this.progress.reason = reason;
    else this.story.waits.set(step, reason);
    this.describe();
  }

  approve(approval: Approval): void {
    this.story.approvals.set(approval.step, approval);
    this.story.ignoredSignal = undefined;
    this.describe();
  }

  /** A signal cannot be refused, so its sender can learn of it only here. */
  ignore(reason: string): void {
    this.story.ignoredSignal = reason;
    log.warn('Approval ignored', { ...this.labels, reason });
    this.describe();
  }

  warn(warnings: Problem[] = []): void {
    if (warnings.length > 0) this.progress.warnings = distinct([...this.progress.warnings, ...warnings]);
  }

  end(outcome: string, error?: string): void {
    Object.assign(this.story, { outcome, error });
    this.progress.reason = undefined;
    this.enter('done');
    log.info('Run ended', { ...this.labels, outcome });
    metricMeter.createCounter('falsework_runs_total', undefined, 'Deploys, rollbacks and destroys').add(1, { outcome });
  }

  private get labels(): Record<string, unknown> {
    const { release, revision } = this.progress;
    return { release: release && releaseLabel(release), revision };
  }
}

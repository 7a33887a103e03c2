import { defineQuery, isCancellation, log, metricMeter, setHandler, workflowInfo } from '@temporalio/workflow';
import type { ActionResult, RunOutline, RunRequest, StepOutline } from '../engine/contract.js';
import { flattened } from '../plan/graph.js';
import type { Approval } from '../protocol/approvals.js';
import { runErrorIn, StepFailed } from '../protocol/failures.js';
import { distinct, type Problem } from '../protocol/problems.js';
import { MOST_LISTED_CHANGES, STAGES, type Progress, type StepProgress, type StepState } from '../protocol/progress.js';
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
  /** Of the steps that were decided as they started. */
  private readonly phases = new Map<string, StepOutline[]>();
  private readonly steps = new Map<string, StepProgress>();
  private layOut = (): void => undefined;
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
  preview({ revision, rollbackTo, changes, warnings, notFound }: RunOutline): void {
    this.story.notFound = notFound;
    Object.assign(this.progress, { revision, rollbackTo, changes });
    this.warn(warnings);
  }

  /** Lists the run's steps and stages, in the order in which they run. */
  plan({ verb, release }: RunRequest, outline: RunOutline): void {
    const stage = (name: string, summary: string | false | undefined): StepProgress[] =>
      summary ? [{ name, needs: [], summary, state: 'pending' }] : [];
    const rowOf = ({ work, phases, ...step }: StepOutline): StepProgress => ({
      ...step,
      state: work ? 'pending' : 'unchanged',
    });
    const rowsOf = (step: StepOutline): StepProgress[] =>
      (this.phases.get(step.name) ?? step.phases ?? [{ ...step, needs: [] }]).map(rowOf);
    this.layOut = () => {
      const rows = [
        ...stage(STAGES.delete, verb === 'destroy' && outline.leaving),
        ...flattened(outline.steps.map((step) => ({ ...step, phases: rowsOf(step) }))),
        ...stage(STAGES.helpers, outline.helpers),
        ...stage(STAGES.prune, verb !== 'destroy' && outline.leaving),
        ...stage(STAGES.namespace, outline.deletesNamespace && `Namespace ${release.namespace}`),
      ];
      for (const row of rows)
        this.steps.set(row.name, Object.assign(this.steps.get(row.name) ?? row, { needs: row.needs }));
      this.progress.steps = [...new Set(rows.flatMap(({ name }) => this.steps.get(name) ?? []))];
    };
    this.layOut();
    if (outline.ticket)
      this.story.janitor = { workflowId: janitorId(outline.ticket.runId), namespace: workflowInfo().namespace };
    this.progress.reason = undefined;
    this.preview(outline);
    this.enter('running');
  }

  /** Shows a step as it was decided when it started. */
  replan(step: string, { phases, changes }: NonNullable<ActionResult['decided']>): void {
    const earlier = this.steps.get(step);
    this.phases.set(step, phases);
    for (const { name } of phases) this.steps.delete(name);
    if (earlier)
      this.steps.set(step, Object.assign(earlier, { summary: phases.find(({ name }) => name === step)?.summary }));
    const known = this.progress.changes;
    if (known) {
      const others = known.listed.filter((change) => !phases.some(({ name }) => name === change.step));
      const own = (changes?.listed ?? []).filter(({ object }) => !others.some((each) => each.object === object));
      const total = known.total - known.listed.length + others.length + own.length;
      this.progress.changes = {
        listed: [...others, ...own].slice(0, MOST_LISTED_CHANGES),
        total,
        unknown: known.unknown?.filter((each) => each.step !== step),
      };
    }
    this.layOut();
  }

  /** Keeps the state of a step or a stage in line with how its work goes. If phases follow, one of them takes over its row. */
  async track(name: string, work: () => Promise<unknown>, hasPhases = (): boolean => false): Promise<void> {
    this.set(name, 'running');
    try {
      await work();
      if (hasPhases())
        Object.assign(this.steps.get(name) ?? {}, { state: 'pending', reason: undefined, startedAt: undefined });
      else this.set(name, 'ready');
    } catch (error) {
      this.stop(name, error);
      throw error;
    }
  }

  /** An error that steps share is the failure of the one that it names. */
  stop(name: string, error: unknown, { isShared = false } = {}): void {
    const known = runErrorIn(error);
    if (known instanceof StepFailed && (!isShared || known.failure.step === name))
      this.set(name, 'failed', known.failure.cause);
    else this.set(name, known || isCancellation(asCancellation(error)) ? 'stopped' : 'failed');
  }

  /** For a step without work. Its row is pending only if it was that of a step with phases. */
  skip(name: string): void {
    Object.assign(this.steps.get(name) ?? {}, { state: 'unchanged' });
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
    log.warn('Signal ignored', { ...this.labels, reason });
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

import type { RunRef } from './failures.js';
import type { Problem } from './problems.js';
import type { PlannedChange, ReleaseRef } from './workflows.js';

export type StepState = 'pending' | 'approval' | 'running' | 'ready' | 'unchanged' | 'failed' | 'stopped';

export interface StepProgress {
  name: string;
  needs: string[];
  /** What the step holds, such as `3 Deployments`. */
  summary: string;
  state: StepState;
  /** Why it waits, or why it failed. */
  reason?: string;
  /** Milliseconds since the epoch. */
  startedAt?: number;
  endedAt?: number;
}

export interface ListedChange extends PlannedChange {
  step: string;
  /** For an update, such as `spec.replicas: 2 → 3`. */
  fields?: string[];
}

/** The list is in the history, which is not to grow with a release's size. */
export const MOST_LISTED_CHANGES = 40;

/** What a run changes, with secrets masked. */
export interface ChangeList {
  listed: ListedChange[];
  total: number;
  /** The steps that are decided only when they start, and why. */
  unknown?: { step: string; because: string }[];
}

export interface Progress {
  release?: ReleaseRef;
  revision?: number;
  rollbackTo?: number;
  changes?: ChangeList;
  phase: 'opening' | 'running' | 'closing' | 'rolling-back' | 'done';
  /** Why the opening or the closing waits. */
  reason?: string;
  startedAt: number;
  steps: StepProgress[];
  warnings: Problem[];
}

/** The details of an activity's heartbeat. They carry the live reason for a wait, so that waiting adds no events. */
export interface Heartbeat {
  step?: string;
  reason: string;
}

/** Stages that follow the Plan's steps. A Plan's own names cannot start with a bracket, so none is mistaken for these. */
export const STAGES = {
  helpers: '(helpers)',
  verify: '(verify)',
  prune: '(prune)',
  delete: '(delete)',
  namespace: '(namespace)',
  outputs: '(outputs)',
  record: '(record)',
} as const;

export function isStage(name: string): boolean {
  return Object.values<string>(STAGES).includes(name);
}

export function changeLines({ changes }: Pick<Progress, 'changes'>): string[] {
  const { listed = [], total = 0, unknown = [] } = changes ?? {};
  const lines = listed.flatMap(({ step, action, object, note, fields = [] }) => [
    `${step}: ${action} ${object}${note ? ` (${note})` : ''}`,
    ...fields.map((field) => `    ${field}`),
  ]);
  if (total > listed.length) lines.push(`and ${total - listed.length} more`);
  return [...lines, ...unknown.map(({ step, because }) => `${step}: decided when it starts, since ${because}`)];
}

/** The measurements of one check so far. */
export interface Tally {
  taken: number;
  /** Which measurements did not pass, counted from 1. */
  failures: number[];
  /** When the last one began, in milliseconds since the epoch. */
  at: number;
  /** What the last one saw, if it did not pass. */
  failure?: string;
}

/** What a run tells a team's chat. It is in the history, so its text is masked already, and it holds no URL. */
export interface Notification {
  /** A Rollout has only a name. */
  release: Pick<ReleaseRef, 'name'> & Partial<ReleaseRef>;
  run: Pick<RunRef, 'workflowId' | 'runId'>;
  /** One sentence, such as `Deploy of shop/web, revision 3, failed.` */
  headline: string;
  details: string[];
}

/** The chain of steps that decided how long the run took: from the last to end, back through what held each up. */
export function criticalPath(steps: StepProgress[]): Set<string> {
  const byName = new Map(steps.map((step) => [step.name, step]));
  const latest = (candidates: StepProgress[]): StepProgress | undefined =>
    candidates
      .filter(({ endedAt }) => endedAt)
      .reduce<StepProgress | undefined>(
        (best, step) => ((best?.endedAt ?? 0) > (step.endedAt ?? 0) ? best : step),
        undefined,
      );
  const upstream = ({ needs }: StepProgress): StepProgress[] => {
    const names = new Set(needs);
    // An unchanged step holds nothing up itself, but what it needs may.
    for (const name of names)
      if (!byName.get(name)?.endedAt) for (const need of byName.get(name)?.needs ?? []) names.add(need);
    return [...names].flatMap((name) => byName.get(name) ?? []);
  };

  const path = new Set(steps.map(({ name }) => name).filter(isStage));
  for (let step = latest(steps.filter(({ name }) => !isStage(name))); step; step = latest(upstream(step)))
    path.add(step.name);
  return path;
}

import type { Health as ReleaseHealth } from '../inspect/health.js';
import type { StatusContext } from '../plan/blueprint.js';
import { count } from '../protocol/text.js';
import { isOperatorRun } from '../protocol/workflows.js';
import type { Revision } from '../release/record.js';
import { toOneLine } from './errors.js';
import { hasGivenUp, RESUME, type ErrorSummary, type RunAnnotation } from './last-run.js';

export type Phase = 'Progressing' | 'Ready' | 'Degraded' | 'Failed' | 'Held' | 'Suspended' | 'Deleting';

/** A resource's phase, with its reason and message. */
export interface StatusSummary extends ErrorSummary {
  phase: Phase;
  /** What the open run is doing. */
  activity?: string;
  /** No run starts until someone acts. */
  isHeld?: true;
}

export interface Health extends ReleaseHealth {
  revision: number;
}

export interface Condition extends ErrorSummary {
  type: 'Ready' | 'Reconciling' | 'Stalled';
  status: 'True' | 'False';
  observedGeneration: number;
  lastTransitionTime: string;
}

export interface Status {
  phase: Phase;
  message: string;
  observedGeneration: number;
  conditions: Condition[];
  revision?: number;
  /** Objects, as `4/5`. */
  ready?: string;
  components?: { name: string; ready: number; total: number }[];
}

/** Blueprints know fewer phases. */
export function blueprintPhase(phase: Phase): StatusContext['phase'] {
  return phase === 'Degraded' || phase === 'Held' || phase === 'Suspended' ? 'Progressing' : phase;
}

/** A retry leaves the resource failed until it succeeds, and a drift check leaves it ready. */
export function summarizeRun(lastRun: RunAnnotation, health: Health | undefined, activity?: string): StatusSummary {
  if (lastRun.fault) return { phase: 'Failed', ...lastRun.fault, activity };
  if (lastRun.endedAt || lastRun.cause === 'drift') return { ...summarizeHealth(health), activity };
  return { phase: 'Progressing', reason: 'Deploying', message: activity ?? 'Starting', activity };
}

export function summarizeHold(lastRun: RunAnnotation, holding: Revision | undefined): StatusSummary | undefined {
  const { fault, repeats } = lastRun;
  const held = (why: string): string => `Held, since ${why}. To go on, ${RESUME}${fault ? `. ${fault.message}` : ''}`;
  if (holding && !isOperatorRun(holding.run)) {
    const { number, rollbackTo, by } = holding;
    const why = `revision ${number} is a ${rollbackTo ? `rollback to ${rollbackTo}` : 'deploy'} by ${by ?? 'someone else'}`;
    return { phase: 'Held', reason: 'ChangedByHand', message: `Held, since ${why}. To go on, ${RESUME}`, isHeld: true };
  }
  const why = holding
    ? 'it was rolled back'
    : hasGivenUp(lastRun) && `it has failed ${repeats?.times} times for the same cause`;
  return why ? { phase: 'Failed', reason: fault?.reason ?? 'StepFailed', message: held(why), isHeld: true } : undefined;
}

function summarizeHealth(health: Health | undefined): StatusSummary {
  if (!health) return { phase: 'Degraded', reason: 'NotReady', message: 'The release is gone' };
  const [first, ...others] = health.steps.flatMap(({ unready }) => unready);
  const [outdated] = health.notRolledOut;
  if (!first && outdated) return { phase: 'Degraded', reason: 'NotRolledOut', message: outdated };
  if (!first) return { phase: 'Ready', reason: 'Deployed', message: `Revision ${health.revision} is ready` };
  const more = others.length > 0 ? ` (and ${count(others.length, 'other object')})` : '';
  return { phase: 'Degraded', reason: 'NotReady', message: `${first.object}: ${first.message}${more}` };
}

export function statusOf(
  summary: StatusSummary,
  health: Health | undefined,
  observedGeneration: number,
  previous: Partial<Status> = {},
): Status {
  const { phase, reason, activity } = summary;
  const message = toOneLine(summary.message);
  const condition = (type: Condition['type'], holds: boolean, message: string): Condition => {
    const status = holds ? 'True' : 'False';
    const same = previous.conditions?.find((each) => each.type === type && each.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? new Date().toISOString().replace(/\.\d+/, '');
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const components = health?.steps.map(({ name, ready, total }) => ({ name, ready, total }));
  const sum = (field: 'ready' | 'total'): number => (components ?? []).reduce((all, each) => all + each[field], 0);
  return {
    phase,
    message,
    observedGeneration,
    conditions: [
      condition('Ready', phase === 'Ready', message),
      condition('Reconciling', activity !== undefined, toOneLine(activity ?? '')),
      ...(summary.isHeld ? [condition('Stalled', true, message)] : []),
    ],
    ...(health && { revision: health.revision, ready: `${sum('ready')}/${sum('total')}`, components }),
  };
}

import type { StepHealth } from '../engine/inspect.js';
import type { StatusContext } from '../plan/blueprint.js';
import { count } from '../protocol/text.js';
import type { Attempt, Fault } from './attempt.js';
import { brief } from './faults.js';

export type Phase = 'Progressing' | 'Ready' | 'Degraded' | 'Failed' | 'Suspended' | 'Deleting';

/** How a resource stands. */
export interface Standing extends Fault {
  phase: Phase;
  /** What the open run is doing. */
  activity?: string;
}

export interface Health {
  revision: number;
  steps: StepHealth[];
}

export interface Condition extends Fault {
  type: 'Ready' | 'Reconciling';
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
  return phase === 'Degraded' || phase === 'Suspended' ? 'Progressing' : phase;
}

/** A retry leaves the resource failed until it succeeds, and a look for drift leaves it ready. */
export function standingOf(attempt: Attempt, health: Health | undefined, activity?: string): Standing {
  if (attempt.fault) return { phase: 'Failed', ...attempt.fault, activity };
  if (attempt.endedAt || attempt.cause === 'drift') return { ...standingBy(health), activity };
  return { phase: 'Progressing', reason: 'Deploying', message: activity ?? 'Starting', activity };
}

function standingBy(health: Health | undefined): Standing {
  if (!health) return { phase: 'Degraded', reason: 'NotReady', message: 'The release is gone' };
  const [first, ...others] = health.steps.flatMap(({ unready }) => unready);
  if (!first) return { phase: 'Ready', reason: 'Deployed', message: `Revision ${health.revision} is ready` };
  const more = others.length > 0 ? ` (and ${count(others.length, 'other object')})` : '';
  return { phase: 'Degraded', reason: 'NotReady', message: `${first.object}: ${first.message}${more}` };
}

export function statusOf(
  standing: Standing,
  health: Health | undefined,
  observedGeneration: number,
  previous: Partial<Status> = {},
): Status {
  const { phase, reason, activity } = standing;
  const message = brief(standing.message);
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
      condition('Reconciling', activity !== undefined, brief(activity ?? '')),
    ],
    ...(health && { revision: health.revision, ready: `${sum('ready')}/${sum('total')}`, components }),
  };
}

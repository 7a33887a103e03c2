import type { KubeObject } from '../protocol/objects.js';
import { count } from '../protocol/text.js';
import { runsToCompletion, type Pod } from './pod.js';
import { because, conditionIf } from './status.js';
import { troubleOf } from './trouble.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

type Job = KubeObject<
  { completions?: number; suspend?: boolean; managedBy?: string },
  { active?: number; succeeded?: number; failed?: number }
>;

export function job(object: Job): Verdict {
  const { spec = {}, status = {} } = object;
  if (conditionIf(object, 'Complete')) return ready('completed');
  // FailureTarget is final too, and comes while the pods and their logs still exist.
  const failure = conditionIf(object, 'Failed') ?? conditionIf(object, 'FailureTarget');
  if (failure) return failed(because('failed', failure));
  if (spec.suspend) {
    return isQueued(object)
      ? waiting('suspended until its queue admits it')
      : failed('suspended; it cannot complete until spec.suspend is unset');
  }
  const parts = [`${status.succeeded ?? 0} of ${spec.completions ?? 1} completed`];
  if (status.active) parts.push(`${status.active} running`);
  if (status.failed) parts.push(count(status.failed, 'failed attempt'));
  return waiting(parts.join(', '));
}

/** A queue suspends every Job that it is given, and resumes it unasked. */
function isQueued({ metadata, spec }: Job): boolean {
  const external = spec?.managedBy !== undefined && spec.managedBy !== 'kubernetes.io/job-controller';
  return external || metadata.labels?.['kueue.x-k8s.io/queue-name'] !== undefined;
}

export function pod(object: Pod): Verdict {
  const { phase, containerStatuses = [] } = object.status ?? {};
  if (phase === 'Succeeded') return ready('completed');
  const trouble = troubleOf(object, []);
  if (trouble && (trouble.severity === 'fatal' || phase === 'Failed')) return failed(trouble.message);
  if (phase === 'Running' && runsToCompletion(object)) return waiting(trouble?.message ?? 'running, not yet completed');

  const wanted = object.spec?.containers?.length ?? containerStatuses.length;
  if (conditionIf(object, 'Ready')) return ready(`${wanted} of ${wanted} containers ready`);
  const actual = containerStatuses.filter((container) => container.ready).length;
  const gated = conditionIf(object, 'ContainersReady') && conditionIf(object, 'Ready', 'False');
  return waiting(trouble?.message ?? because(`${actual} of ${wanted} containers ready`, gated));
}

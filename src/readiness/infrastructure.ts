import type { KubeObject } from '../protocol/objects.js';
import { because, behind, conditionIf, conditionOf, statusOf, unobserved, type Related } from './status.js';
import { failed, ready, waiting, type Verdict } from './verdict.js';

type Balanced = KubeObject<{ type?: string }, { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } }>;
type Phased = KubeObject<{ volumeName?: string }, { phase?: string; message?: string }>;

export function ingress({ status }: Balanced): Verdict {
  const [first] = status?.loadBalancer?.ingress ?? [];
  if (!first) return waiting('no address yet: status.loadBalancer.ingress is empty');
  return ready(`has address ${first.ip ?? first.hostname ?? 'assigned'}`);
}

export function service(object: Balanced): Verdict {
  return object.spec?.type === 'LoadBalancer' ? ingress(object) : ready('exists');
}

export function claim({ spec, status }: Phased, { storageClass }: Related): Verdict {
  if (status?.phase === 'Bound') return ready('bound');
  if (status?.phase === 'Lost') return failed('has lost its volume');
  // Waiting here would deadlock with a consumer in a later step. A claim that names its volume needs no consumer.
  if (storageClass?.volumeBindingMode === 'WaitForFirstConsumer' && !spec?.volumeName) {
    return ready('binds when its first pod is scheduled');
  }
  return waiting('not yet bound to a volume');
}

export function volume({ status }: Phased): Verdict {
  if (status?.phase === 'Failed') return failed(because('failed', status));
  return !status?.phase || status.phase === 'Pending'
    ? waiting('not yet available')
    : ready(status.phase.toLowerCase());
}

export function namespace({ status }: Phased): Verdict {
  if (status?.phase === 'Active') return ready('active');
  return waiting(status?.phase === 'Terminating' ? 'being deleted' : 'not yet active');
}

export function definition(object: KubeObject): Verdict {
  const conflict = conditionIf(object, 'NamesAccepted', 'False');
  if (conflict) return failed(because('its names were not accepted', conflict));
  return conditionIf(object, 'Established') ? ready('established') : waiting('not yet established');
}

export function apiService(object: KubeObject): Verdict {
  if (conditionIf(object, 'Available')) return ready('available');
  return waiting(because('not yet available', conditionOf(object, 'Available')));
}

export function disruptionBudget(object: KubeObject): Verdict {
  return unobserved(object) ?? ready('in force');
}

/** Metrics may need traffic, or an adapter from a later step, so an autoscaler only has to find its target. */
export function autoscaler(given: KubeObject): Verdict {
  const object = withConditions(given);
  const stale = behind(object, statusOf(object).observedGeneration);
  if (stale) return stale;
  const able = conditionOf(object, 'AbleToScale');
  if (able?.status === 'False' && able.reason?.startsWith('Failed')) return waiting(because('cannot scale', able));
  const active = conditionOf(object, 'ScalingActive');
  if (!able && !active) return waiting('its controller has not yet written a status');
  return ready(active?.status === 'False' ? because('not scaling yet', active) : 'able to scale');
}

/** `autoscaling/v1` has no field for conditions, and shows them in an annotation. */
function withConditions(object: KubeObject): KubeObject {
  const text = object.metadata.annotations?.['autoscaling.alpha.kubernetes.io/conditions'];
  if (!text) return object;
  try {
    return { ...object, status: { conditions: JSON.parse(text) as unknown, ...statusOf(object) } };
  } catch {
    return object;
  }
}

import type { V2MetricSpec } from '@kubernetes/client-node';
import type { BlueprintContext, KubeObject, Path } from '../../plan/blueprint.js';
import { STATEFUL_SET } from '../shared/objects.js';
import { autoscalerName, COMPONENT, type Component } from './model.js';
import type { AutoScalingPolicy } from './spec.js';

export const AUTOSCALER = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };

export function autoscaler(component: Component, policy: AutoScalingPolicy, context: BlueprintContext): KubeObject {
  const { version, minReplicas, maxReplicas, hpaPolicy = {} } = policy;
  const path = [...component.path, 'autoScalingPolicy'];
  if ((minReplicas ?? 1) > maxReplicas) context.refuse([...path, 'minReplicas'], 'must not exceed maxReplicas');
  return {
    ...AUTOSCALER,
    apiVersion: `autoscaling/${version}`,
    metadata: { name: autoscalerName(component), labels: { ...component.labels, [COMPONENT]: 'autoscaler' } },
    spec: {
      scaleTargetRef: { ...STATEFUL_SET, name: component.name },
      minReplicas,
      maxReplicas,
      ...(version === 'v2' ? hpaPolicy : cpuTarget(policy, [...path, 'hpaPolicy'], context)),
    },
  };
}

/** All that `autoscaling/v1` can express. */
function cpuTarget({ hpaPolicy = {} }: AutoScalingPolicy, path: Path, context: BlueprintContext): object {
  const metrics = (hpaPolicy.metrics ?? []) as Partial<V2MetricSpec>[];
  const cpu = metrics.find(({ resource }) => resource?.name === 'cpu' && resource.target?.type === 'Utilization');
  const reason = 'needs version v2; v1 takes only one target, for CPU utilization';
  if (hpaPolicy.behavior) context.refuse([...path, 'behavior'], reason);
  for (const [index, metric] of metrics.entries())
    if (metric !== cpu) context.refuse([...path, 'metrics', index], reason);
  return { targetCPUUtilizationPercentage: cpu?.resource?.target.averageUtilization };
}

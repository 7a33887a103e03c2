import { safeName, type BlueprintContext, type KubeObject, type Path } from '../../plan/blueprint.js';
import { matchesSelector } from '../../protocol/selectors.js';
import { DEPLOYMENT, SERVICE, STATEFUL_SET, STATEFUL_SET_NAME_LENGTH } from '../shared/objects.js';
import { stamp, type Workload, type WorkloadTemplate } from '../shared/templates.js';
import type { NodePool } from './pools.js';
import { GROUP, type DaemonSpec } from './spec.js';

export const POOL_LABEL = `${GROUP}/pool-name`;
export const NODE_LABEL = `${GROUP}/nodepool`;

interface Chosen {
  type: typeof DEPLOYMENT;
  template: WorkloadTemplate;
  path: Path;
}

export function chosenTemplate({ workloadTemplate }: DaemonSpec): Chosen {
  const field = workloadTemplate.deploymentTemplate ? 'deploymentTemplate' : 'statefulSetTemplate';
  const template = workloadTemplate[field];
  if (!template) throw new Error('there is no workload template');
  const type = field === 'deploymentTemplate' ? DEPLOYMENT : STATEFUL_SET;
  return { type, template, path: ['spec', 'workloadTemplate', field] };
}

export function checkTemplate(daemon: DaemonSpec, context: BlueprintContext): void {
  const { template, path } = chosenTemplate(daemon);
  const { matchLabels = {}, matchExpressions = [] } = daemon.selector;
  const pod = template.spec.template;
  if (Object.keys(matchLabels).length + matchExpressions.length === 0) {
    context.refuse(['spec', 'selector'], 'must not be empty');
  } else if (!matchesSelector(daemon.selector, pod.metadata?.labels)) {
    context.refuse([...path, 'spec', 'template', 'metadata', 'labels'], 'do not match spec.selector');
  }
  const { nodeSelector, affinity } = pod.spec as Workload['spec']['template']['spec'];
  const podPath = [...path, 'spec', 'template', 'spec'];
  if (nodeSelector) context.warn([...podPath, 'nodeSelector'], "is replaced by each pool's own");
  if (affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution) {
    context.warn(
      [...podPath, 'affinity', 'nodeAffinity'],
      'loses its required terms, since the pool chooses the nodes',
    );
  }
}

export function workloadFor(daemon: DaemonSpec, daemonName: string, pool: NodePool): Workload {
  const { type, template } = chosenTemplate(daemon);
  const poolName = pool.metadata.name;
  const name = safeName(`${daemonName}-${poolName}`, type === STATEFUL_SET ? STATEFUL_SET_NAME_LENGTH : undefined);
  const workload = stamp(template, type, name, { ...daemon.selector.matchLabels, [POOL_LABEL]: poolName });
  const { metadata, spec } = workload;
  metadata.annotations = { ...metadata.annotations, [`${GROUP}/ref-nodepool`]: poolName };
  if (!template.spec.selector) spec.selector.matchExpressions = daemon.selector.matchExpressions;
  if (type === STATEFUL_SET) spec.serviceName ||= name;

  const pod = spec.template.spec;
  pod.nodeSelector = { [NODE_LABEL]: poolName };
  delete pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const tolerations = (pool.spec?.taints ?? []).map(({ key, effect }) => ({ key, effect, operator: 'Exists' }));
  if (tolerations.length > 0) pod.tolerations = [...(pod.tolerations ?? []), ...tolerations];
  return workload;
}

export function serviceFor(template: NonNullable<DaemonSpec['serviceTemplate']>, workload: Workload): KubeObject {
  const { labels, annotations } = template.metadata ?? {};
  const selector = workload.spec.selector.matchLabels;
  return {
    ...SERVICE,
    metadata: { name: workload.metadata.name, labels: { ...labels, ...selector }, annotations },
    spec: { ...template.spec, selector },
  };
}

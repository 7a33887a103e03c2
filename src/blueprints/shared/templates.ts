import type { V1PodSpec } from '@kubernetes/client-node';
import { z, type KubeObject } from '../../plan/blueprint.js';
import type { KindRef } from '../../protocol/objects.js';
import { envVars, stringMap, text } from './input.js';
import type { Labels } from './objects.js';

export const labelSelector = z.strictObject({
  matchLabels: stringMap.optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: text,
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(z.string()).optional(),
        })
        .refine(
          ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
          'In and NotIn take values, and the other operators take none',
        ),
    )
    .optional(),
});
export type LabelSelector = z.output<typeof labelSelector>;

export const templateMetadata = z.looseObject({ labels: stringMap.optional(), annotations: stringMap.optional() });

const container = z.looseObject({ name: text, image: z.string().optional(), env: envVars.optional() });

/** A Deployment or StatefulSet without its kind and name, checked as far as blueprints reach into it. */
export const workloadTemplate = z.strictObject({
  metadata: templateMetadata.optional(),
  spec: z.looseObject({
    replicas: z.int().min(0).optional(),
    selector: labelSelector.optional(),
    template: z.strictObject({
      metadata: templateMetadata.optional(),
      spec: z.looseObject({ containers: z.array(container).min(1), initContainers: z.array(container).optional() }),
    }),
  }),
});
export type WorkloadTemplate = z.output<typeof workloadTemplate>;

export interface WorkloadSpec {
  replicas?: number;
  serviceName?: string;
  selector: LabelSelector;
  template: { metadata: { labels: Labels }; spec: V1PodSpec };
}
export type Workload = KubeObject & { spec: WorkloadSpec };
export type LiveWorkload = KubeObject<WorkloadSpec, { readyReplicas?: number; availableReplicas?: number }>;

/** A copy of the template that selects only its own pods, by `own` labels that no other copy has. */
export function stamp(template: WorkloadTemplate, type: KindRef, name: string, own: Labels): Workload {
  const { metadata = {}, spec } = structuredClone(template);
  return {
    ...type,
    metadata: { name, labels: { ...metadata.labels, ...own }, annotations: metadata.annotations },
    spec: {
      ...spec,
      selector: { ...spec.selector, matchLabels: { ...spec.selector?.matchLabels, ...own } },
      template: {
        metadata: { ...spec.template.metadata, labels: { ...spec.template.metadata?.labels, ...own } },
        spec: spec.template.spec,
      },
    },
  };
}

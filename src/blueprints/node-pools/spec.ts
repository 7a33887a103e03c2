import { z } from '../../plan/blueprint.js';
import { text, verbatim } from '../shared/input.js';
import { labelSelector, templateMetadata, workloadTemplate } from '../shared/templates.js';

export const GROUP = 'apps.openyurt.io';

export const daemonSpec = z.strictObject({
  selector: labelSelector,
  nodepoolSelector: labelSelector.describe('Chooses NodePools by their labels; {} chooses all'),
  workloadTemplate: z
    .strictObject({ deploymentTemplate: workloadTemplate.optional(), statefulSetTemplate: workloadTemplate.optional() })
    .refine(
      ({ deploymentTemplate, statefulSetTemplate }) => !deploymentTemplate !== !statefulSetTemplate,
      'needs exactly one of deploymentTemplate and statefulSetTemplate',
    ),
  serviceTemplate: z
    .strictObject({ metadata: templateMetadata.optional(), spec: verbatim })
    .optional()
    .describe("A Service for each pool, which selects that pool's pods"),
  batchSize: z.int().min(1).default(1).describe('How many pools are updated at a time'),
  revisionHistoryLimit: z.int().min(0).optional(),
});
export type DaemonSpec = z.output<typeof daemonSpec>;

const item = z.strictObject({
  replicas: z.int().min(0).optional(),
  image: z.strictObject({ containerName: text, imageClaim: text }).optional(),
});
const patch = z.strictObject({
  operation: z.enum(['add', 'remove', 'replace']),
  path: z.string().startsWith('/'),
  value: z.unknown().optional(),
});
const entry = z.strictObject({
  pools: z.array(text),
  items: z.array(item).default([]),
  patches: z.array(patch).default([]),
});
export const overriderSchema = z.looseObject({ entries: z.array(entry).default([]) });
export type Entry = z.output<typeof entry>;

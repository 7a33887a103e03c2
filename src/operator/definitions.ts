import * as z from 'zod';
import { DEFINITION } from '../engine/model/kinds.js';
import { groupOf, isMapping, type KubeObject } from '../protocol/objects.js';
import { definitionName, type Kind } from './kinds.js';

/** Tells our CRDs from an upstream project's, whose own controller may be running. */
export const OUR_DEFINITION = 'falsework.dev/definition';

const OPEN = { 'x-kubernetes-preserve-unknown-fields': true };

const COLUMNS = [
  { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
  { name: 'Ready', type: 'string', jsonPath: '.status.ready' },
  { name: 'Revision', type: 'integer', jsonPath: '.status.revision' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
];

export function definitionOf(kind: Kind): KubeObject {
  const spec = outlineOf(z.toJSONSchema(kind.spec, { io: 'input', unrepresentable: 'any' }));
  const openAPIV3Schema = { type: 'object', properties: { spec, status: { type: 'object', ...OPEN } } };
  return {
    ...DEFINITION,
    metadata: { name: definitionName(kind), labels: { [OUR_DEFINITION]: 'true' } },
    spec: {
      group: groupOf(kind.apiVersions[0]),
      scope: 'Namespaced',
      names: { kind: kind.kind, plural: kind.plural, categories: ['falsework'] },
      versions: kind.apiVersions.map((apiVersion, index) => ({
        name: apiVersion.split('/')[1],
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        additionalPrinterColumns: COLUMNS,
        schema: { openAPIV3Schema },
      })),
    },
  };
}

/**
 * A schema's fields and descriptions, for `kubectl explain`, without its constraints. The server must pass on
 * what was written: a parameter may stand for a number or a list, a blueprint may correct a field, and a typo that was pruned
 * would be deployed as an omission.
 */
function outlineOf(schema: unknown, isRoot = true): object {
  const { type, description, properties, items } = isMapping(schema) ? schema : {};

  const node = { description, nullable: true, ...OPEN, ...(isRoot && { type }) };
  if (type === 'array') return { ...node, items: outlineOf(items, false) };
  if (type !== 'object' || !isMapping(properties)) return node;
  const fields = Object.entries(properties).map(([name, field]) => [name, outlineOf(field, false)] as const);
  return { ...node, properties: Object.fromEntries(fields) };
}

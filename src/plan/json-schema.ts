import * as z from 'zod';
import { planSchema } from './schema.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const PLACEHOLDER: JsonSchema = { type: 'string', pattern: String.raw`\$\{params\.[\w.-]+\}` };

/** A Plan as its author writes it, for editors. Draft 7 is the one that they all read. */
export function planJsonSchema(): JsonSchema {
  const schema = z.toJSONSchema(planSchema, { target: 'draft-7', io: 'input' });
  const { parameters, ...others } = (schema.properties?.spec as JsonSchema).properties ?? {};
  Object.values(others).forEach(allowPlaceholders);
  return { title: 'Falsework Plan', ...schema, definitions: { placeholder: PLACEHOLDER } };
}

/** Parameters are filled in before validation, so one may stand wherever a single value or a list does. */
function allowPlaceholders(node: unknown): void {
  if (typeof node !== 'object' || node === null) return;
  const schema = node as JsonSchema;
  const { description, ...constraints } = schema;
  if (['boolean', 'integer', 'array'].includes(String(schema.type)) || schema.pattern || schema.enum) {
    for (const keyword of Object.keys(constraints)) delete schema[keyword];
    allowPlaceholders(constraints.items);
    schema.anyOf = [constraints, { $ref: '#/definitions/placeholder' }];
    return;
  }
  const { properties = {}, items, additionalProperties, anyOf = [] } = schema;
  [...Object.values(properties), items, additionalProperties, ...anyOf].forEach(allowPlaceholders);
}

import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { planJsonSchema } from '../../../src/plan/json-schema.js';
import { parseDocuments } from '../../../src/plan/yaml/index.js';
import { planOf, step } from './support.js';

const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const validator = z.fromJSONSchema(planJsonSchema());

test('the example Plan fits the JSON Schema', () => {
  expect(validator.safeParse(parseDocuments(read('examples/shop/plan.yaml'))[0].value).error).toBeUndefined();
});

test.each([
  [{ timeout: '5m', wait: false }, true],
  [{ timeout: '${params.limit}', wait: '${params.wait}', namespace: 'shop-${params.tier}' }, true],
  [{ timeout: 'soon' }, false],
  [{ wait: 'no' }, false],
  [{ need: [] }, false],
])('a step with %j fits it: %s', (fields, fits) => {
  expect(validator.safeParse(planOf([step('web', fields)])).success).toBe(fits);
});

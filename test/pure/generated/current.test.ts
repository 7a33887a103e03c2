import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { fleetJsonSchema } from '../../../src/fleet/schema.js';
import { planJsonSchema } from '../../../src/plan/json-schema.js';
import { reference } from './reference.js';

const asJson = (value) => `${JSON.stringify(value, null, 2)}\n`;

test.each([
  ['schema/plan.json', asJson(planJsonSchema())],
  ['schema/fleet.json', asJson(fleetJsonSchema())],
  ['docs/reference.md', reference()],
])('%s is what the code declares; if not, run `npm run generate`', (path, text) => {
  if (process.env.GENERATE) writeFileSync(path, text);
  expect(readFileSync(path, 'utf8')).toBe(text);
});

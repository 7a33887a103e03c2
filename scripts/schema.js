// Rewrites the files in schema/ from the built code.
import { writeFileSync } from 'node:fs';
import { fleetJsonSchema } from '../dist/fleet/schema.js';
import { planJsonSchema } from '../dist/plan/json-schema.js';

for (const [name, schema] of Object.entries({ plan: planJsonSchema(), fleet: fleetJsonSchema() }))
  writeFileSync(new URL(`../schema/${name}.json`, import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);

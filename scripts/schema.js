// Rewrites schema/plan.json from the built code.
import { writeFileSync } from 'node:fs';
import { planJsonSchema } from '../dist/plan/json-schema.js';

writeFileSync(new URL('../schema/plan.json', import.meta.url), `${JSON.stringify(planJsonSchema(), null, 2)}\n`);

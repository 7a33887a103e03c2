// Runs the tests that need real kubelets and containers. Arguments go to jest. See CONTRIBUTING.md.
import { join } from 'node:path';
import { runInLab } from './lab/launch.js';
import { unmetRequirement } from './lab/requirements.js';

const unmet = unmetRequirement();
if (unmet) {
  const required = process.env.FALSEWORK_REQUIRE_NODES === '1';
  console.error(`The real-node tests ${required ? 'are required, but cannot run' : 'were left out'}: ${unmet}.`);
  process.exit(required ? 1 : 0);
}
process.exit(await runInLab(join(import.meta.dirname, 'start.js'), process.argv.slice(2)));

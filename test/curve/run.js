// Runs Curve's own daemons on real nodes. Further arguments go to jest. See CONTRIBUTING.md.
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { runInLab } from '../nodes/lab/launch.js';
import { unmetRequirement } from '../nodes/lab/requirements.js';

const HOW = `These tests need an image of Curve's block storage, in the format of "docker save". Where you have Docker:

  docker pull opencurvedocker/curvebs:v1.2.6
  docker save opencurvedocker/curvebs:v1.2.6 --output curvebs.tar

Then: npm run test:curve -- curvebs.tar`;

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const [given, ...args] = process.argv.slice(2);
if (!given) refuse(HOW);
// npm runs scripts in the project's root.
const archive = resolve(process.env.INIT_CWD ?? '', given);
if (!existsSync(archive)) refuse(`There is no file ${archive}.\n${HOW}`);
const unmet = unmetRequirement();
if (unmet) refuse(`Real nodes cannot run here: ${unmet}.`);
process.exit(await runInLab(join(import.meta.dirname, 'start.js'), [archive, tmpdir(), ...args]));

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from '@jest/globals';
import { Inputs } from '../../../src/client/inputs.js';
import { abilitiesOf } from '../../../src/client/previews.js';
import { objectsIn } from '../../../src/plan/phases.js';
import { formatProblem, InvalidInput } from '../../../src/protocol/problems.js';

const root = mkdtempSync(join(tmpdir(), 'falsework-test-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A folder with these files, which goes when the tests end. A value that is not text is written as JSON. */
export function folderOf(files) {
  const folder = mkdtempSync(join(root, 'd'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    const isRaw = typeof content === 'string' || ArrayBuffer.isView(content);
    writeFileSync(join(folder, path), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

export const manifest = (name, more = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${more}`;
export const planText = (spec) => `apiVersion: falsework.dev/v1\nkind: Plan\nmetadata: {name: shop}\nspec:\n${spec}`;

/** Does what `falsework render` does. Problems and warnings come back as lines, with paths relative to the folder. */
export async function load(folder, paths, options = {}) {
  const context = { optional: { defaultNamespace: options.defaultNamespace } };
  const inputs = new Inputs(context, abilitiesOf({ blueprints: [] }));
  const lines = (problems) => problems.map((problem) => formatProblem(problem).replaceAll(`${folder}/`, ''));
  try {
    const files = paths.map((path) => (path === '-' ? path : join(folder, path)));
    const loaded = await inputs.load({ files }, options);
    const { plan, warnings } = await inputs.render(loaded);
    const objects = objectsIn(plan);
    const names = objects.map(({ metadata }) => metadata.name);
    return { plan, objects, names, problems: [], warnings: lines([...loaded.warnings, ...warnings]) };
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    return { problems: lines(error.problems) };
  }
}

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from '@jest/globals';
import { loadInput } from '../../../src/input/load.js';
import { isPlan, readResource } from '../../../src/plan/compile.js';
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

/** Reads and validates as a client does. Problems and warnings come back as lines, with paths relative to the folder. */
export async function load(folder, paths, options = {}) {
  const lines = (problems) => problems.map((problem) => formatProblem(problem).replaceAll(`${folder}/`, ''));
  let input;
  try {
    const files = paths.map((path) => (path === '-' ? path : join(folder, path)));
    input = await loadInput({ files }, { isResource: isPlan, ...options });
    const { plan, warnings } = readResource(input.resource, [], options.params).compile({});
    const objects = plan.spec.steps.flatMap((step) => step.objects);
    const names = objects.map(({ metadata }) => metadata.name);
    return { plan, objects, names, problems: [], warnings: lines([...input.warnings, ...warnings.map(input.locate)]) };
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    return { problems: lines(error.problems.map((problem) => input?.locate(problem) ?? problem)) };
  }
}

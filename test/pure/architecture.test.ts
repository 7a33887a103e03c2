import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { buildSync } from 'esbuild';
import { findCycle } from '../../src/plan/graph.js';

const { inputs } = buildSync({
  entryPoints: ['src/cli/run.ts', 'src/workflows/index.ts', 'src/workflows/child.ts'],
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  outdir: 'unwritten',
  write: false,
  metafile: true,
}).metafile;

test('no modules import each other', () => {
  const modules = Object.entries(inputs).map(([name, { imports }]) => ({
    name,
    needs: imports.filter(({ kind }) => kind === 'import-statement').map(({ path }) => path),
  }));
  expect(modules.length).toBeGreaterThan(300);
  expect(findCycle(modules)).toBeUndefined();
});

test('the engine knows neither Helm nor Argo CD by name', () => {
  const engine = Object.keys(inputs).filter((file) => file.startsWith('src/engine/'));
  expect(engine.length).toBeGreaterThan(50);
  expect(engine.filter((file) => /helm|argo/i.test(readFileSync(file, 'utf8')))).toEqual([]);
});

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { cli, fileWith, folderWith } from '../../support/index.js';

const graph = (FALSEWORK_CACHE) => cli(['graph', 'examples/shop/plan.yaml'], { env: { FALSEWORK_CACHE } });
const drawn = { code: 0, stdout: expect.stringContaining('← web, seed'), stderr: '' };

test.concurrent.each([
  ['as it was saved is kept', (saved) => saved, true],
  ['of another build is replaced', (saved) => Buffer.concat([Buffer.from('x'), saved.subarray(1)]), false],
  ['that is cut short is replaced', (saved) => saved.subarray(0, saved.length / 2), false],
  ['that is empty is replaced', () => Buffer.alloc(0), false],
])('a code cache %s', async (_, change, isKept) => {
  const folder = folderWith();
  const file = join(folder, 'code/graph');
  expect(await graph(folder)).toEqual(drawn);
  const planted = change(readFileSync(file));
  writeFileSync(file, planted);
  expect(await graph(folder)).toEqual(drawn);
  expect(readFileSync(file).equals(planted)).toBe(isKept);
});

test.concurrent('a command works where no cache can be written', async () => {
  expect(await graph(fileWith('not a folder'))).toEqual(drawn);
});

test.concurrent("a command that starts from its cache can load a user's module", async () => {
  const args = ['graph', 'examples/shop/plan.yaml', '--blueprint', fileWith('export default [];', 'none.mjs')];
  const env = { FALSEWORK_CACHE: folderWith() };
  expect([await cli(args, { env }), await cli(args, { env })]).toEqual([drawn, drawn]);
});

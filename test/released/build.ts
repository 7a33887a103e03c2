import { execFileSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { folderWith } from '../support/index.js';
import { fixtureOf } from './releases.js';

const { build } = await globalThis.importNatively('esbuild');
const { bundleWorkflowCode, DefaultLogger } = await globalThis.importNatively('@temporalio/worker');

/**
 * Builds a release from its frozen source, against today's dependencies, and returns the folder. That needs neither
 * git nor a network. RELEASED_BUILD names a folder to use instead, built with the release's own dependencies.
 */
export async function buildRelease(release) {
  if (process.env.RELEASED_BUILD) return resolve(process.env.RELEASED_BUILD);
  const folder = folderWith();
  execFileSync('tar', ['-xzf', fixtureOf(release, 'source.tar.gz'), '-C', folder]);
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  await build({ absWorkingDir: folder, entryPoints: ['src/**/*.ts'], outdir: 'dist', target: 'node20' });
  const workflowsPath = join(folder, 'dist/workflows/index.js');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
  writeFileSync(join(folder, 'dist/workflow-bundle.js'), code);
  return folder;
}

import { execFileSync } from 'node:child_process';
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { env, folderWith, launch, unique } from '../support/index.js';
import { fixtureOf } from './releases.js';

const { build } = await globalThis.importNatively('esbuild');
const { bundleWorkflowCode, DefaultLogger } = await globalThis.importNatively('@temporalio/worker');

/**
 * Builds a release from its frozen source, against today's dependencies, and returns the folder. That needs neither
 * git nor a network. RELEASED_BUILD names a folder to use instead, built with the release's own dependencies.
 */
async function buildRelease(release) {
  if (process.env.RELEASED_BUILD) return resolve(process.env.RELEASED_BUILD);
  const folder = folderWith();
  execFileSync('tar', ['-xzf', fixtureOf(release, 'source.tar.gz'), '-C', folder]);
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const options = { absWorkingDir: folder, outbase: 'src', outdir: 'dist', target: 'node20' };
  await build({ ...options, entryPoints: ['src/**/*.ts'] });
  // From 0.2.0 on, main.js loads a bundle, which is only for speed.
  if (existsSync(join(folder, 'dist/cli/run.js'))) {
    await build({ ...options, entryPoints: ['src/**/*.cts'], outExtension: { '.js': '.cjs' } });
    writeFileSync(join(folder, 'dist/cli/main.js'), "await (await import('./run.js')).run();");
  }
  const workflowsPath = join(folder, 'dist/workflows/index.js');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
  writeFileSync(join(folder, 'dist/workflow-bundle.js'), code);
  return folder;
}

/** The CLI and the client of a release, on a task queue of their own. */
export async function programsOf(release) {
  const [folder, taskQueue] = [await buildRelease(release), unique('queue')];
  const { createClient } = await globalThis.importNatively(join(folder, 'dist/index.js'));
  return {
    taskQueue,
    client: createClient({ kubeconfig: env.KUBECONFIG, address: env.TEMPORAL_ADDRESS, taskQueue }),
    launchCli: (args, options?) => launch(process.execPath, [join(folder, 'dist/cli/main.js'), ...args], options),
  };
}

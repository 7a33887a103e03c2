import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { slimming } from './slimming.js';

async function compile() {
  await promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc']).catch(({ stdout }) => {
    console.error(stdout);
    process.exit(1);
  });
}

/** Bundling takes seconds, so it is done here and not each time that a worker starts. */
async function bundleWorkflows() {
  const workflowsPath = resolve('dist/workflows/index.js');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
  await writeFile('dist/workflow-bundle.js', code);
}

/** Loading our dependencies file by file would take the CLI over a second. */
async function bundleCli() {
  await rm('dist/cli', { recursive: true, force: true });
  await build({
    entryPoints: ['src/cli/main.ts'],
    outdir: 'dist/cli',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: 'linked',
    external: ['@temporalio/worker', '@temporalio/activity', 'fs-native-extensions', 'bufferutil', 'utf-8-validate'],
    // node-fetch's stand-in for Node's own URL class is large, and prints a deprecation warning.
    alias: { 'whatwg-url': 'node:url' },
    plugins: slimming,
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    },
  });
}

await compile();
await Promise.all([bundleWorkflows(), bundleCli()]);

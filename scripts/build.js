import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { appendFile, readFile, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

/** `npm run typecheck` checks the types. Doing it here too would slow every test run, and every install from git. */
async function compile() {
  await promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck']).catch(({ stdout }) => {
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

const forNode = { bundle: true, platform: 'node', target: 'node20' };

/** Loading our dependencies file by file would take the CLI over a second. `src/cli/code-cache.ts` loads the result. */
async function bundleCli() {
  await rm('dist/cli', { recursive: true, force: true });
  const outfile = 'dist/cli/bundle.cjs';
  await Promise.all([
    build({ ...forNode, entryPoints: ['src/cli/main.ts'], outdir: 'dist/cli', format: 'esm' }),
    build({ ...forNode, entryPoints: ['src/cli/import-module.cts'], outfile: 'dist/cli/import-module.cjs' }),
    build({
      ...forNode,
      entryPoints: ['src/cli/run.ts'],
      outfile,
      minifyWhitespace: true,
      minifySyntax: true,
      legalComments: 'linked',
      external: [
        ...['@temporalio/worker', '@temporalio/activity', 'fs-native-extensions', 'bufferutil', 'utf-8-validate'],
        './import-module.cjs',
      ],
      // node-fetch's stand-in for Node's own URL class is large, and prints a deprecation warning.
      alias: { 'whatwg-url': 'node:url' },

      supported: { 'dynamic-import': false },
      define: { 'import.meta': 'importMeta' },
      banner: { js: "(function (module, require, importMeta) { 'use strict';" },
      footer: { js: '})' },
    }),
  ]);
  await appendFile(outfile, `// ${hash('sha256', await readFile(outfile))}`);
}

/** The page loads nothing from elsewhere, so its libraries are in its one script. */
function bundlePage() {
  return build({
    entryPoints: ['main.tsx', 'index.html', 'icon.svg'].map((name) => `src/ui/page/${name}`),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist/ui/page',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    legalComments: 'linked',
  });
}

await compile();
await Promise.all([bundleWorkflows(), bundleCli(), bundlePage()]);

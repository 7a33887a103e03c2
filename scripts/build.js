import { execFileSync } from 'node:child_process';
import { chmod, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
await chmod('dist/cli/main.js', 0o755);

// Bundling takes seconds, so it is done here and not each time that a worker starts.
const workflowsPath = resolve('dist/workflows/index.js');
const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') });
await writeFile('dist/workflow-bundle.js', code);

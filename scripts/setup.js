import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = modifiedAt('node_modules/.package-lock.json') >= modifiedAt('package-lock.json');

if (!isInstalled) execSync('npm ci --ignore-scripts --no-audit --no-fund', { stdio: 'inherit' });
execSync('npm run --silent build', { stdio: 'inherit' });

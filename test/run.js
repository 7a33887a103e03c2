// Runs every tier of the tests, and ends with the slowest files and the totals.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { JEST } from './support/jest-command.js';

const SLOWEST_SHOWN = 10;
const LAWS = 'test/sandbox/invariants/laws.test.ts';
/** The tests are short of processors and not of memory, so Go's servers and Node collect garbage less often. */
const env = { GOGC: '400', NODE_OPTIONS: '--max-semi-space-size=64', ...process.env };

const scratch = mkdtempSync(join(tmpdir(), 'falsework-results-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

/** Returns the results of a tier's files. The real-node tier has none on a machine that cannot run it. */
async function run(tier, ...args) {
  const results = join(scratch, tier);
  const child = spawn(process.execPath, [...args, '--json', `--outputFile=${results}`], { env, stdio: 'inherit' });
  const [code] = await once(child, 'exit');
  if (code !== 0) process.exitCode = 1;
  return existsSync(results) ? JSON.parse(readFileSync(results, 'utf8')).testResults : [];
}

// The real nodes leave the processors idle for much of their time, and the tests beside them wait for no server.
const first = await Promise.all([
  run('nodes', 'test/nodes/run.js'),
  run('serverless', ...JEST, '--selectProjects', 'pure', 'package', '--maxWorkers=2'),
]);
const files = [
  ...first.flat(),
  ...(await run('sandbox', ...JEST, '--selectProjects=sandbox', `--testPathIgnorePatterns=${LAWS}`)),
  // The laws keep every processor busy by themselves, and would starve the tests that shared their worker.
  ...(await run('laws', ...JEST, LAWS)),
];

const secondsOf = ({ startTime, endTime }) => Math.round((endTime - startTime) / 1000);
console.log('\nThe slowest files, while others ran beside them:');
for (const file of files.toSorted((a, b) => secondsOf(b) - secondsOf(a)).slice(0, SLOWEST_SHOWN))
  console.log(`${String(secondsOf(file)).padStart(5)} s  ${relative('', file.name)}`);

for (const { name } of files.filter(({ status }) => status === 'failed')) console.log(`Failed: ${relative('', name)}`);
const counted = (wanted) =>
  files.flatMap((file) => file.assertionResults).filter(({ status }) => status === wanted).length;
console.log(`\n${counted('passed')} passed, ${counted('failed')} failed, ${counted('pending')} skipped`);

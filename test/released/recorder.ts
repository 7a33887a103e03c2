import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect } from '@jest/globals';
import { workflowOf } from '../sandbox/durability/support.js';
import { fixtureOf } from './releases.js';

const { historyToJSON } = await globalThis.importNatively('@temporalio/common/lib/proto-utils');

const LARGEST_PLAIN = 100_000;

export const git = (...args) => execFileSync('git', args, { encoding: 'utf8' }).trim();
export const commit = git('rev-parse', '--short=7', 'HEAD');
if (git('status', '--porcelain', 'src')) throw new Error('Commit the changes in src first: fixtures are of a commit.');
// This fails if the folder exists, so the fixtures of a release are never replaced.
mkdirSync(fixtureOf(commit));

const MACHINE_NAMES = [process.cwd(), `${tmpdir()}/falsework`, `@${hostname()}`];

/** Overwrites what would name the machine. Lengths stay, so the database is still whole. */
export function anonymize(file, ...paths) {
  const hide = (text, name) => text.replaceAll(name, 'x'.repeat(name.length));
  writeFileSync(file, [...paths, ...MACHINE_NAMES].reduce(hide, readFileSync(file, 'latin1')), 'latin1');
}

export function save(name, lines) {
  const [file, text] = [fixtureOf(commit, name), lines.join('\n') + '\n'];
  mkdirSync(dirname(file), { recursive: true });
  if (name.includes('/') && text.length > LARGEST_PLAIN) writeFileSync(`${file}.gz`, gzipSync(text, { level: 9 }));
  else writeFileSync(file, text);
}

export const oneToALine = (items) => items.map((item) => JSON.stringify(item)).join(',\n');

/** Saves a history without what would name the machine. Replay compares none of that. */
export async function record(name, workflow) {
  const anonymous = (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (key === 'identity') return 'recorder';
    return value?.normalName ? { ...value, name: 'sticky' } : value;
  };
  const { events } = JSON.parse(historyToJSON(await workflow.fetchHistory()), anonymous);
  const readable = JSON.stringify(events, (key, value) =>
    key === 'data' && typeof value === 'string' ? atob(value) : value,
  );
  expect(MACHINE_NAMES.filter((name) => readable.includes(name))).toEqual([]);
  save(`histories/${name}.json`, ['{"events": [', oneToALine(events), ']}']);
  return events;
}

export async function recordEnded(name, starting) {
  const run = await starting;
  await run.result();
  await record(name, workflowOf(run));
}

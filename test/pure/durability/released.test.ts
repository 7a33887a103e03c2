import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { fixtureOf, RELEASES } from '../../released/releases.js';
import { publicSurface } from '../../released/surface.js';

/** A release gets its line when it is recorded. A line never changes: if a fixture fails, the code is at fault. */
const CHECKSUMS = {
  cb87e90: '580209c345bee60989ae6ec7708eaea5d51f47c6312798777c26d9c97e94f831',
  '4c3ea2a': '8c52a2ce84824d665751845841e464869919b03ab7a2d0033703d4a2f967e0ae',
};

const sha256 = (data) => createHash('sha256').update(data).digest('hex');

function checksumOf(release) {
  const names = readdirSync(fixtureOf(release), { recursive: true }).sort();
  const files = names.filter((name) => statSync(fixtureOf(release, name)).isFile());
  return sha256(files.map((name) => `${sha256(readFileSync(fixtureOf(release, name)))}  ${name}\n`).join(''));
}

test('the fixtures of each release are as they were recorded', () => {
  expect(Object.fromEntries(RELEASES.map((release) => [release, checksumOf(release)]))).toEqual(CHECKSUMS);
});

/** What was removed on purpose, by the words in which the changelog says so. */
const REMOVED = {
  '`rollback -y`': /^falsework rollback (-y|--yes)$/,
  '`mayHaveNotes`': /\.mayHaveNotes\b/,
  '`rendered`': /(steps\[\]|Step|StepInput)\.rendered\b/,
  '`hook`': /(steps\[\]|Step|StepInput)\.hook\b/,
};

test('every export, field, command and flag that was released is still there, or is in the changelog', () => {
  const today = new Set(publicSurface());
  const released = RELEASES.flatMap((each) => readFileSync(fixtureOf(each, 'surface.txt'), 'utf8').trim().split('\n'));
  const changelog = readFileSync('CHANGELOG.md', 'utf8');
  const isAnnounced = (name) =>
    Object.entries(REMOVED).some(([words, names]) => names.test(name) && changelog.includes(words));
  expect(released.filter((name) => !today.has(name) && !isAnnounced(name))).toEqual([]);
});

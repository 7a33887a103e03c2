import { execFileSync } from 'node:child_process';
import { beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { toYaml } from '../../../src/plan/yaml/index.js';
import { useOwnPrograms } from '../../support/programs.js';
import { folderOf, load } from './support.js';

beforeAll(useOwnPrograms);

const document = (body, index = 0) => `apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: s${index}}\n${body}`;
const fileOf = (bodies) => bodies.map(document).join('\n---\n');

async function expectSameAsKubectl(content) {
  const folder = folderOf({ 'a.yaml': content });
  const args = ['patch', '--local', '--filename=a.yaml', '--type=merge', '--patch={}', '--output=json'];
  const printed = execFileSync('kubectl', args, { cwd: folder, env: process.env, encoding: 'utf8' });
  const { objects, problems } = await load(folder, ['a.yaml'], { name: 'samples' });
  expect(problems).toEqual([]);
  expect(objects).toEqual(JSON.parse(`[${printed.replaceAll('\n}\n{', '\n},{')}]`));
  return objects;
}

const SAMPLES = fileOf([
  'v: [0644, 0400, 0o644, 089, 0x1F, 0b101, 1_000, +1, -0, 1e3, 1.0, .5, 5., 1e400]',
  'v: [yes, No, ON, off, y, n, yEs, "yes", ~, null, NULL, Nil]',
  'v: [=, <<, 2025-01-01, 2025-01-01T00:00:00Z, 12:30:45, 1.2.3, 100m, é, 😀]',
  'v: {on: a, 010: b, 1.50: c, 1e7: d, 1e-7: e, =: f, "<<": g, constructor: h}',
  'v: [!!str 010, !!int "10", !!float 1, !!binary aGk=]',
  'a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nv: [{<<: *a, x: 3}, {x: 3, <<: *a}, {<<: [*a, *b]}]',
  'v: 1\nv: 2',
  'a: |\n  one\n  \ttwo\n  ---\nb: >\n  one\n  two\n\n   three\nc: |-\n  one\n\nd: |+\n  one\n\n',
  'a: "one\\\n   two\\x41\\u00e9\\e"\nb: \'it\'\'s\n  so\'\nc: one\n  two # comment\nd: "one\x85two"',
  'v:\n- a\n-\n- {b, c: }\nw:\n  x: [\n  1,\n  ]',
  'v: |\n  no line break at the end',
]);
const CRLF = `# comment only\n---\n${SAMPLES}`.replaceAll('\n', '\r\n');
const JSON_STREAM = [0, 1].map(
  (index) => `{"apiVersion":"v1","kind":"Sample","metadata":{"name":"s${index}"},"v":"\\/"}`,
);

test.each([
  ['UTF-8', SAMPLES],
  ['a byte-order mark and CRLF', `\uFEFF${CRLF}`],
  ['UTF-16LE', Buffer.from(`\uFEFF${CRLF}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\uFEFF${SAMPLES}`, 'utf16le').swap16()],

  ['a stream of JSON', JSON_STREAM.join('\n')],
  ['a List', `apiVersion: v1\nkind: List\nitems: [${JSON_STREAM.join().replaceAll('\\', '')}]`],
])('a file means what it means to kubectl: %s', async (_, content) => void (await expectSameAsKubectl(content)));

test('so does any unquoted word that looks like a number', async () => {
  const words = fc.sample(fc.stringMatching(/^[-+]?[0-9.][0189_.:exXob+-]{0,4}[0-9a]$/), { seed: 1, numRuns: 3000 });
  // With a long exponent, a number is whole and beyond what a double holds exactly.
  const bodies = words.filter((word) => !/e\+?[\d_]{2}/.test(word)).map((word, index) => `k${index}: ${word}`);
  await expectSameAsKubectl(document(bodies.join('\n')));
});

test('kubectl reads the text that we print as that text', async () => {
  const words = fc.sample(fc.stringMatching(/^[-+]?[0-9.][0179_.:eExXoObBF+-]{0,4}$/), { seed: 1, numRuns: 3000 });
  const v = [
    ...words,
    '0o7',
    '0X1F',
    'y',
    '=',
    '<<',
    'a\x85b',
    'a \u2028 b',
    '\tone\n---\n',
    '\x7f',
    '\n ',
    ' a\n\n',
    { '<<': 'a' },
  ];
  expect(await expectSameAsKubectl(document(toYaml({ v })))).toMatchObject([{ v }]);
});

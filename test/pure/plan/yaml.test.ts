import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { stringify } from 'yaml';
import { MAX_BYTES, MAX_DEPTH, MAX_OBJECTS } from '../../../src/plan/limits.js';
import { parseDocuments, toYaml } from '../../../src/plan/yaml/index.js';
import { formatProblem } from '../../../src/protocol/problems.js';
import { refusalsOf } from './support.js';

const read = (source) => parseDocuments(source, 'a.yaml').map(({ value }) => value);
const refusal = (source) => refusalsOf(() => read(source)).join();
const warnings = (source) => parseDocuments(source, 'a.yaml').flatMap(({ warnings }) => warnings.map(formatProblem));

test.each([
  ['[0644, 0400, 0o644, 400]', [420, 256, 420, 400]],
  ['[yes, no, on, Off, y, "yes"]', [true, false, true, false, true, 'yes']],
  ['[=, 2025-01-01, 12:30:45, 1.2.3, 500m]', ['=', '2025-01-01', '12:30:45', '1.2.3', '500m']],
])('reads %s as kubectl does', (text, value) => expect(read(`v: ${text}`)).toEqual([{ v: value }]));

test('skips documents that are empty or only a comment', () => {
  expect(read('# licence\n---\na: 1\n--- # none\n---\n\n---\nb: 2\n---')).toEqual([{ a: 1 }, { b: 2 }]);
});

test('an alias is a copy, so that a change to one object leaves the other alone', () => {
  const [{ a, b }] = read('a: &x {c: 1}\nb: *x');
  expect(b).toEqual(a);
  expect(b).not.toBe(a);
});

test('any data survives YAML and JSON, in every encoding and with either line ending', () => {
  const encodings = [
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\uFEFF${text}`),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  ];
  const text = fc.oneof(fc.string({ unit: 'grapheme' }), fc.stringMatching(/^[-a-c :#\n]{0,12}[a-c]$/));
  const scalar = fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null));
  const data = fc.dictionary(fc.stringMatching(/^\w{1,5}$/), fc.oneof(scalar, fc.array(scalar)), { minKeys: 1 });
  const property = fc.property(data, fc.constantFrom(...encodings), fc.boolean(), (value, encode, crlf) => {
    const yaml = stringify(value, { version: '1.1', compat: 'core' });
    for (const file of [`${yaml}---\n${yaml}`, JSON.stringify(value, null, '\t').repeat(2)]) {
      expect(read(encode(crlf ? file.replaceAll('\n', '\r\n') : file))).toEqual([value, value]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('any text gives documents or a refusal with a place, never a crash', () => {
  const pieces = [
    '\n',
    '  ',
    '\t',
    ': ',
    '- ',
    '? ',
    '---',
    '...',
    '<<',
    '&a ',
    '*a',
    '!!int ',
    '|',
    'a',
    '1',
    ...'{}[],"#',
  ];
  const property = fc.property(fc.array(fc.constantFrom(...pieces), { size: 'medium', maxLength: 20 }), (parts) => {
    expect(refusal(parts.join(''))).toMatch(/^(a\.yaml:\d+:\d+: .+)?$/);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.each([
  ['a: 1\n---\nb:\n\t- c', 'a.yaml:4:1: not valid YAML'],
  ['a: 1\nimage: {{ tag }}', 'a.yaml:2:8: "{{" is not YAML; render the template first'],
  ['a: 9007199254740993', 'a.yaml:1:4: a whole number beyond'],
  ['{"a":\n 9007199254740993}', 'a.yaml:2:2: a whole number beyond'],
  ['a: .inf', 'a.yaml:1:4: JSON has no infinite number'],
  ['a: 1\n--- b: 2', 'a.yaml:2:1: only a comment may follow "---"'],
  ['a: 1\n...\nb: 2', 'a.yaml:2:1: a document must start with "---"'],
  ['```yaml\na: 1\n```', 'a.yaml:1:1: a Markdown code fence'],
  ['a: 1\nb:\u00a02\nc: 3', 'a.yaml:2:1: this line has a no-break space'],
  ['// shop\n{\n "a": 1\n}', 'a.yaml:1:1: neither YAML nor JSON takes "//"'],
  ['a: 1\r---\rb: 2', 'lines end in a bare CR'],
  ['a: {<<: 1}', '<< takes a mapping'],
  ['a\0:\0 \x001\0', 'UTF-16 without a byte-order mark'],
])('refuses %j', (text, message) => expect(refusal(text)).toContain(message));

test.each(['*hunter2', '!hunter2!x', '"hunter2', '@hunter2', '%hunter2', '!hunter2', '!!hunter2'])(
  'does not repeat the password %s',
  (word) => {
    expect(refusal(`password: ${word}`)).toMatch(/^a\.yaml:1:(?!.*hunter2)/s);
  },
);

test('warns of what kubectl lets pass in silence', () => {
  expect(read('a: 1\na: 2')).toEqual([{ a: 2 }]);
  expect(warnings('a: 1\na: 2')).toEqual([expect.stringMatching(/^a.yaml:2:1: this key is repeated/)]);
});

test('refuses bytes that are not UTF-8, but not the character that stands for them', () => {
  expect(refusal(Buffer.from('a: 1\n---\na: café', 'latin1'))).toMatch(/^a.yaml:3:7: .*not valid UTF-8/);
  expect(refusal('a: !!binary /w==')).toMatch('does not fit its value');
  expect(read(Buffer.from('a: \uFFFD'))).toEqual([{ a: '\uFFFD' }]);
});

test('refuses two objects without a line between them, of which kubectl keeps one', () => {
  const object = (name) => `kind: Secret\nmetadata: {name: ${name}}\n`;
  expect(refusal(object('a') + object('b'))).toMatch(/^a.yaml:3:1: a second object begins here/);
});

test.each([
  ['a: 1\nb: !Ref name', '2:4'],
  ['a: [1, !vault ""]', '1:8'],
  ['a: !include\n  b: c', '1:4'],
  ['a: ! b', '1:4'],
])('refuses the unknown tag in %j', (text, place) => {
  expect(refusal(text)).toContain(`a.yaml:${place}: this is an unknown YAML tag`);
});

test.each(['a: !word\nb: 1', 'a: {b: !word }', 'a:\n- !word # note', 'a: !'])('refuses the lone tag in %j', (text) => {
  expect(refusal(text)).toMatch('an unknown YAML tag');
});

test("takes YAML's own tags, and a quoted or inner exclamation mark, in silence", () => {
  expect(warnings('a: [!!str 1, !!timestamp 2025-01-01, !!map {}, "!b", c!d]')).toEqual([]);
});

test('what is printed reads back as the same data', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.stringMatching(/^[-+]?[0-9.][0179_.:eExXoObBF+-]{0,4}$/),
    fc.string({ unit: fc.constantFrom(...'a #:-!\t\r\n\x85\u2028\uFEFF', '---', '...') }),
    fc.constantFrom('0o7', '0X1F', '<<', '=', 'y', 'Off', '~', '.inf', '1e3', '9007199254740993', '2025-01-01', '1:30'),
  );
  const data = fc.dictionary(text, fc.oneof(text, fc.array(text), fc.integer(), fc.boolean()), { minKeys: 1 });
  const property = fc.property(data, (value) => {
    expect(read(toYaml(value))).toEqual([value]);
    expect(load(toYaml(value))).toEqual(value);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each([
  [['spec', 'ports', 1, 'port'], 9, 7],
  [['spec', 'ports', 0, 'name'], 7, 17],
  [['spec', 'ports', 1, 'absent'], 8, 7],
  [['spec', 'app'], 4, 18],
])('finds the line of %j', (path, line, column) => {
  const text =
    'a: 1\r\n---\r\n# web\r\nlabels: &labels {app: web}\r\nspec:\r\n  ports:\r\n    - {port: 1, name: a}\r\n' +
    '    - name: b\r\n      port: 2\r\n  <<: *labels\r\n';
  expect(parseDocuments(text, 'a.yaml')[1].locate(path)).toEqual({ file: 'a.yaml', line, column });
});

describe('limits', () => {
  test('size', () => expect(refusal(new Uint8Array(MAX_BYTES + 1))).toMatch('larger than the limit of 64 MB'));

  test('objects', () => {
    expect(read('{}'.repeat(MAX_OBJECTS))).toHaveLength(MAX_OBJECTS);
    expect(refusal('{}'.repeat(MAX_OBJECTS + 1))).toMatch('more objects than the limit of 20000');
  });

  test.each(['a: ', '{"a": '])('nesting after %j', (start) => {
    const nested = (depth) => `${start}${'['.repeat(depth)}${']'.repeat(depth)}${start === 'a: ' ? '' : '}'}`;
    expect(refusal(nested(MAX_DEPTH - 1))).toBe('');
    expect(refusal(nested(100_000))).toMatch('nested deeper than the limit of 200');
  });

  test('aliases', () => {
    const level = (_, at) => `k${at + 1}: &k${at + 1} [${`*k${at},`.repeat(10)}]`;
    expect(refusal(['k0: &k0 [a]', ...Array.from({ length: 9 }, level)].join('\n'))).toMatch('aliases expand past');
    expect(refusal('a: &a [*a]')).toMatch('an alias stands inside its own anchor');
  });
});

import { expect, test } from '@jest/globals';
import { differsOnlyByChance, withoutOverwrites } from '../../../src/helm/generated-values.js';

test.each([
  ['nothing', { a: 'x' }, { a: 'x' }, { a: 'x' }, true],
  ['a made-up value', { a: ['x'], b: 1 }, { a: ['y'], b: 1 }, { a: ['z'], b: 1 }, true],
  ['a value that both renderings agree on', { a: 'x', b: 1 }, { a: 'y', b: 2 }, { a: 'z', b: 2 }, false],
  ['a new field', { a: 'x' }, { a: 'y', b: 'y' }, { a: 'z', b: 'z' }, false],
  ['a lost item', ['x', 'x'], ['y'], ['z'], false],
])('a rendering that differs in %s', (_, earlier, first, second, isChance) => {
  expect(differsOnlyByChance(earlier, first, second)).toBe(isChance);
});

const base64 = (text) => Buffer.from(text).toString('base64');
const secret = (name, values, annotations = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, annotations },
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)])),
});
const outputOf = (...values) => ({ documents: values.map((value) => ({ path: 'a.yaml', value })), notes: '' });
const renderingWith = (password) =>
  outputOf(secret('db', { password, user: 'new' }), secret('url', { url: `pg://${password}@db` }));

function spare(live, sparesKept, rendering = renderingWith) {
  const first = rendering('made-up-one');
  const overwrites = [{ secret: first.documents[0].value, live, keys: Object.keys(live.data) }];
  return withoutOverwrites(first, rendering('made-up-two'), overwrites, sparesKept);
}

test('a made-up password gives way to the live one wherever it stands, and a given value does not', () => {
  const { output } = spare(secret('db', { password: 'in-the-data', user: 'old' }), true);
  expect(output).toEqual(renderingWith('in-the-data'));
});

test('a kept Secret keeps every value through a reinstall, and says so', () => {
  const live = secret('db', { password: 'in-the-data', user: 'old' }, { 'helm.sh/resource-policy': 'keep' });
  const { output, warnings } = spare(live, true);
  expect(output.documents[0].value).toMatchObject({ data: live.data });
  expect(warnings).toEqual([expect.stringMatching(/^Secret db .* keeps its user;/)]);
});

test('a certificate is left to the chart, whose CA may be outside the Secret', () => {
  const pemOf = (text) => `-----BEGIN CERTIFICATE-----\n${btoa(text.repeat(10))}\n-----END CERTIFICATE-----`;
  const rendering = (text) => outputOf(secret('tls', { crt: pemOf(text) }));
  expect(spare(secret('tls', { crt: 'old' }), true, rendering).output).toEqual(rendering('made-up-one'));
});

import { expect, test } from '@jest/globals';
import { Pattern } from '../../../src/helm/pattern.js';

const keyOf = (fill, bytes) =>
  [
    '-----BEGIN RSA PRIVATE KEY-----',
    ...Buffer.alloc(bytes, fill)
      .toString('base64')
      .match(/.{1,64}/g),
    '-----END RSA PRIVATE KEY-----',
  ].join('\n');

test.each([
  ['a block of YAML', (tag, key) => `tag: ${tag}\nkey: |\n${key.replace(/^/gm, '  ')}\n\nport: 1\n`],
  ['a string of JSON', (tag, key) => JSON.stringify({ tag, key }, null, 2)],
])('a private key in %s is kept, though each is of another length', (_form, textOf) => {
  const [first, second, rendered, live] = [
    textOf(2, keyOf('a', 1190)),
    textOf(2, keyOf('b', 1191)),
    textOf(2, keyOf('c', 1192)),
    textOf(1, keyOf('d', 1201)),
  ].map((text) => btoa(text));
  const pattern = Pattern.between(first, second);
  const lines = pattern.match(rendered, live);
  expect(lines).toMatchObject([{ isAmbiguous: false }]);
  expect(atob(pattern.withKept(rendered, lines))).toBe(textOf(2, keyOf('d', 1201)));
});

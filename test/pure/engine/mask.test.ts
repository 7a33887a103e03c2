import { describe, expect, test } from '@jest/globals';
import { maskData, maskOf, masksOf } from '../../../src/engine/model/mask.js';

const mask = maskOf(['shop', 'hunter2'], ['shop-web']);

test('a password that is a word of public names leaves those names readable', () => {
  expect(mask('Deployment shop/shop-web on my-shop reads /shopping')).not.toContain('***');
  expect(mask('password=shop, or https://me:shop@host')).toBe('password=***, or https://me:***@host');
});

test('any other is hidden wherever it stands', () => {
  expect(mask('token-hunter2-x')).toBe('token-***-x');
});

test('secrets that overlap are hidden together', () => {
  expect(maskOf(['abcdef', 'defghi'])('xabcdefghix')).toBe('x***x');
});

test('data is masked in its keys and numbers too', () => {
  expect(maskData({ hunter2: [48213, 80] }, maskOf(['hunter2', '48213']))).toEqual({ '***': ['***', 80] });
});

describe("a Secret's value that a Plan also has as a name or in an image", () => {
  const workload = (kind, name, image) => ({
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, namespace: 'shop' },
    spec: { template: { spec: { containers: [{ image }] } } },
  });
  const objects = [workload('StatefulSet', 'database', 'postgres:17'), workload('Deployment', 'web', 'x/postgrest:v2')];
  const secrets = ['database', 'postgres'];

  test.each([
    'database',
    'StatefulSet database: 0 of 1 ready',
    'waiting for StatefulSet shop/database',
    'postgres:16',
    'cannot pull "x/postgrest:v1"',
  ])('is shown in %s', (text) => {
    expect(masksOf({ secrets, secretParameters: [] }, objects).text(text)).toBe(text);
  });

  test.each([
    ['password=database', 'password=***'],
    ['database is the password', '*** is the password'],
    ['Password database', 'Password ***'],
    ['postgres', '***'],
    ['https://me:postgres@host', 'https://me:***@host'],
  ])('is hidden in %s', (text, masked) => {
    expect(masksOf({ secrets, secretParameters: [] }, objects).text(text)).toBe(masked);
  });

  test('is hidden there too if it is a secret parameter', () => {
    const { text } = masksOf({ secrets, secretParameters: secrets }, objects);
    expect(['StatefulSet database', 'postgres:17'].map(text)).toEqual(['StatefulSet ***', '***:17']);
  });
});

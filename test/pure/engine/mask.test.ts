import { expect, test } from '@jest/globals';
import { maskData, maskOf } from '../../../src/engine/model/mask.js';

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

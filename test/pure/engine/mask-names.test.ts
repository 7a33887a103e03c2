import { expect, test } from '@jest/globals';
import { maskOf } from '../../../src/engine/model/mask.js';

const mask = maskOf(['shop', 'hunter2'], ['shop-web']);

test('a password that is a word of public names leaves those names readable', () => {
  expect(mask('Deployment shop/shop-web on my-shop reads /shopping')).not.toContain('***');
  expect(mask('password=shop, or https://me:shop@host')).toBe('password=***, or https://me:***@host');
});

test('any other is hidden wherever it stands', () => {
  expect(mask('token-hunter2-x')).toBe('token-***-x');
});

import { expect, test } from '@jest/globals';
import { proxyFor } from '../../../src/kube/proxy.js';

const PROXY = 'http://proxy.example:3128';

test.each([
  ['https://api.example.com', '', true],
  ['https://api.example.com', '*', false],
  ['https://api.example.com', 'other.org, Example.com', false],
  ['https://example.com', 'example.com', false],
  ['https://example.com', '.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://badexample.com', 'example.com', true],
  ['https://example.com', 'example.com:443', false],
  ['https://example.com:6443', 'example.com:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.96.0.1', '10.96.0.1:443', false],
  ['https://10.96.0.1', '0.1,10.0.0.0/99,10.96.0.0/,,fd00::/8', true],
  ['https://[fd00::1]:6443', 'fd00::/8', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://[::1]:6443', '', false],
  ['https://localhost:6443', '', false],
  ['http://example.com', '', false],
])('%s with NO_PROXY "%s" goes through HTTPS_PROXY: %s', (server, NO_PROXY, isProxied) => {
  expect(proxyFor(new URL(server), { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(isProxied ? PROXY : undefined);
});

test('takes names in lower case, and a proxy without a scheme', () => {
  expect(proxyFor(new URL('https://example.com'), { https_proxy: 'proxy.example:3128' })).toBe(PROXY);
});

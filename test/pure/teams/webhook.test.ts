import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, expect, test } from '@jest/globals';
import { webhookAt } from '../../../src/worker/webhook.js';

const temporal = { temporalAddress: 'temporal:7233', temporalNamespace: 'default' };
const notification = { run: { workflowId: 'w', runId: 'r' }, headline: 'Failed.', details: [] };
const server = createServer(({ url }, response) =>
  response.writeHead(Number(url.slice(1)), { location: '/200' }).end(),
);
await once(server.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void server.close().closeAllConnections());

test.each([
  [429, false],
  [503, false],
  [404, true],
  [302, true],
])('after a %i, the failure is final: %s', async (status, nonRetryable) => {
  const post = webhookAt(`http://127.0.0.1:${server.address().port}/${status}`, temporal);
  await expect(post(notification)).rejects.toMatchObject({ message: `the webhook answered ${status}`, nonRetryable });
});

test.each(['hooks/secret-path', 'ftp://127.0.0.1/secret-path', 'http://me:secret-path@127.0.0.1'])(
  '%s is refused, and not quoted',
  (url) => {
    expect(() => webhookAt(url, temporal)).toThrow(
      /^the address to notify must be an http or https URL, with no user name$/,
    );
  },
);

test('after a Retry-After, nothing is posted until that has passed', async () => {
  let posts = 0;
  const server = createServer((_, response) => response.writeHead(429, { 'retry-after': '60' }).end(String(++posts)));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const post = webhookAt(`http://127.0.0.1:${server.address().port}`, {});
  await expect(post(notification)).rejects.toMatchObject({ nextRetryDelay: 60_000, nonRetryable: false });
  await expect(post(notification)).rejects.toMatchObject({ message: 'the webhook takes no more for now' });
  expect(posts).toBe(1);
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Registry } from 'prom-client';
import { InvalidInput, messageOf } from '../protocol/problems.js';

/** `/healthz` answers while the process does. `/readyz` answers 200 only while it is at work. */
export async function serveHealth(
  address: string,
  isReady: () => boolean,
  { metrics }: { metrics?: Registry } = {},
): Promise<void> {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  if (!port) throw new InvalidInput([{ message: `--health takes HOST:PORT, and "${address}" is not that` }]);
  const server = createServer(({ url }, response) => {
    if (metrics && url === '/metrics')
      return void metrics
        .metrics()
        .then((text) => response.writeHead(200, { 'content-type': metrics.contentType }).end(text));
    const code = url === '/healthz' ? 200 : url === '/readyz' ? (isReady() ? 200 : 503) : 404;
    response.writeHead(code).end();
  });
  await once(server.listen(Number(port), host || undefined).unref(), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot serve health checks: ${messageOf(error)}`);
  });
}

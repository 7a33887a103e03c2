import { createServer } from 'node:http';
import type { Registry } from 'prom-client';
import { listen, parseAddress } from './listen.js';

/** `/healthz` answers while the process does. `/readyz` answers 200 only while it is at work. */
export async function serveHealth(
  address: string,
  isReady: () => boolean,
  { metrics }: { metrics?: Registry } = {},
): Promise<void> {
  const server = createServer(({ url }, response) => {
    if (metrics && url === '/metrics')
      return void metrics
        .metrics()
        .then((text) => response.writeHead(200, { 'content-type': metrics.contentType }).end(text));
    const code = url === '/healthz' ? 200 : url === '/readyz' ? (isReady() ? 200 : 503) : 404;
    response.writeHead(code).end();
  });
  await listen(server.unref(), parseAddress('--health', address), 'health checks');
}

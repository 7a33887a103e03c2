import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { messageOf, refuse } from '../protocol/problems.js';

export interface ListenAddress {
  /** Empty for every interface. */
  host: string;
  port: number;
}

export function parseAddress(flag: string, address: string): ListenAddress {
  const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  if (!port || Number(port) > 65_535) refuse(`${flag} takes HOST:PORT, and "${address}" is not that`);
  return { host, port: Number(port) };
}

export async function listen(server: Server, { host, port }: ListenAddress, purpose: string): Promise<void> {
  await once(server.listen(port, host || undefined), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot serve ${purpose}: ${messageOf(error)}`);
  });
}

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

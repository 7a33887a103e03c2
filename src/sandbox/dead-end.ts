import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { LOOPBACK } from './ports.js';

const REFUSAL =
  'HTTP/1.1 502 nothing answers in the sandbox, whose nodes run no containers\r\nConnection: close\r\n\r\n';

/**
 * A proxy that refuses everything. The API server calls the Services of webhooks and APIServices, and without this
 * those calls would leave the machine. Go never sends loopback traffic to a proxy, so nodes are still reached.
 */
export async function startDeadEnd(): Promise<{ env: Record<string, string>; close(): void }> {
  const server = createServer((socket) => {
    socket.on('error', () => socket.destroy()).once('data', () => socket.end(REFUSAL));
  });
  await once(server.listen(0, LOOPBACK).unref(), 'listening');
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return { env: { HTTP_PROXY: url, HTTPS_PROXY: url }, close: () => void server.close() };
}

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { WebSocketServer, type WebSocket } from 'ws';
import type { Kube } from '../../kube/kube.js';
import { messageOf } from '../../protocol/problems.js';
import { truncated } from '../../protocol/text.js';
import type { Access } from '../access.js';
import { LOOPBACK } from '../ports.js';
import { behaviourOf, type Behaviour } from './behaviour.js';
import { recordEvent } from './events.js';
import { runCommand, type CommandResult } from './image-files.js';
import { NAMESPACE, POD, statusOf, type ContainerStatus, type Pod } from './pod.js';

export interface KubeletApi {
  port: number;
  close(): void;
}

interface Target {
  pod: Pod;
  status: ContainerStatus;
  behaviour: Behaviour;
  query: URLSearchParams;
}

const [STDOUT, STDERR, STATUS] = [1, 2, 3];

/** The endpoints behind `kubectl logs` and `kubectl exec`, for all simulated nodes at once. */
export async function serveKubeletApi(kube: Kube, access: Access, imageRoot?: string): Promise<KubeletApi> {
  const [cert, key] = await Promise.all([readFile(access.caFile), readFile(access.keyFile)]);
  const server = createServer({ cert, key, requestCert: true, rejectUnauthorized: false });
  const sockets = new WebSocketServer({ noServer: true });
  // Other users of the machine can reach this port, so only the holder of the API server's key is heard.
  const { fingerprint256 } = new X509Certificate(cert);
  server.prependListener('secureConnection', (socket: TLSSocket) => {
    if (socket.getPeerCertificate().fingerprint256 !== fingerprint256) socket.destroy();
  });

  server.on('request', (request: IncomingMessage, response) => {
    targetOf(kube, 'containerLogs', request)
      .then((target) => response.end(logsOf(target)))
      .catch((error: unknown) => response.writeHead(400, { 'content-type': 'text/plain' }).end(messageOf(error)));
  });
  const exec = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    const { pod, status, behaviour, query } = await targetOf(kube, 'exec', request);
    const command = query.getAll('command');
    if (!status.state.running) throw new Error(`container not found ("${status.name}")`);
    const result = await runCommand(command, behaviour, imageRoot);
    if (command[0] !== 'cat') await recordCommand(kube, pod, command, result);
    sockets.handleUpgrade(request, socket, head, (client) => report(client, result));
  };
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => undefined);
    exec(request, socket, head).catch((error: unknown) =>
      socket.end(`HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\n\r\n${messageOf(error)}`),
    );
  });

  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      for (const client of sockets.clients) client.terminate();
      server.close().closeAllConnections();
    },
  };
}

async function targetOf(kube: Kube, endpoint: string, request: IncomingMessage): Promise<Target> {
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'https://node');
  const [, asked, namespace = '', name = '', container = ''] = pathname.split('/');
  if (asked !== endpoint) throw new Error(`a simulated node does not serve ${pathname}`);
  const pod = await kube.get<Pod>({ ...POD, namespace, name });
  const status = pod && statusOf(pod.status, container);
  if (!status) throw new Error(`container "${container}" in pod "${name}" is not available`);
  return { pod, status, query, behaviour: behaviourOf(pod, await kube.get({ ...NAMESPACE, name: namespace })) };
}

/** Nothing has run, so an event is all that shows of a command. */
async function recordCommand(kube: Kube, pod: Pod, command: string[], { exitCode }: CommandResult): Promise<void> {
  const message = `${truncated(command.join(' '), 500)}: exit status ${exitCode}`;
  await recordEvent(kube, pod, { type: 'Normal', reason: 'Exec', message });
}

function logsOf({ pod, status, behaviour, query }: Target): string {
  if (!status.lastState?.terminated) {
    const container = `container "${status.name}" in pod "${pod.metadata.name}"`;
    if (query.get('previous') === 'true') throw new Error(`previous terminated ${container} not found`);
    if (status.state.waiting) throw new Error(`${container} is waiting to start: ${status.state.waiting.reason}`);
  }
  const text = behaviour.container === status.name ? (behaviour.logs ?? '') : '';
  const lines = text ? text.replace(/\n$/, '').split('\n') : [];
  const skipped = Math.max(0, lines.length - Number(query.get('tailLines') ?? Infinity));
  return lines
    .slice(skipped)
    .map((line) => `${line}\n`)
    .join('');
}

function report(client: WebSocket, { stdout, stderr, exitCode }: CommandResult): void {
  const send = (channel: number, data: Buffer | string | undefined): void => {
    if (data?.length) client.send(Buffer.concat([Buffer.of(channel), Buffer.from(data)]));
  };
  const failure = {
    status: 'Failure',
    reason: 'NonZeroExitCode',
    message: `command terminated with non-zero exit code: ${exitCode}`,
    details: { causes: [{ reason: 'ExitCode', message: String(exitCode) }] },
  };
  client.on('error', () => undefined);
  send(STDOUT, stdout);
  send(STDERR, stderr);
  send(STATUS, JSON.stringify({ metadata: {}, ...(exitCode === 0 ? { status: 'Success' } : failure) }));
  client.close(1000);
}

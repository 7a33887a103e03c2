import { randomBytes, timingSafeEqual, hash } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { z } from 'zod';
import type { LogLine } from '../../inspect/logs.js';
import { packaged } from '../../packaged.js';
import { parse } from '../../plan/issues.js';
import { messageOf } from '../../protocol/problems.js';
import type { Reads } from '../api.js';
import { perform } from './actions/index.js';
import { READERS } from './reads.js';
import { actSchema, logsSchema, READ_SCHEMAS } from './requests.js';
import { Sources } from './sources.js';

export interface RunningUi {
  /** With the token. */
  url: string;
  close(): void;
}

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

const FILES = new Map([
  ['/main.js', 'text/javascript'],
  ['/main.css', 'text/css'],
  ['/icon.svg', 'image/svg+xml'],
]);
const STATUSES: Record<string, number> = { InvalidInput: 400, SyntaxError: 400, NotFound: 404 };
const LARGEST_BODY = 16 * 1024;

class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Serves the page on loopback. The page itself holds no data, and all that does takes the token. */
export async function serveUi(sources: Sources, port = 0): Promise<RunningUi> {
  const token = randomBytes(24).toString('base64url');
  const server = createServer((request, response) => {
    response.setHeaders(new Map(Object.entries(HEADERS)));
    answer(sources, token, request, response).catch((error: unknown) => fail(response, error));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    // A cookie would also be sent to whatever else listens on this machine, and a fragment is sent nowhere.
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(
  sources: Sources,
  token: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method, socket, headers } = request;
  const { host = '', origin = `http://${host}`, authorization = '' } = headers;
  const isOurs = ['127.0.0.1', 'localhost'].some((name) => host === `${name}:${socket.localPort}`);
  if (!isOurs || origin !== `http://${host}`) throw new Refused(403, 'This request comes from another site.');
  const { pathname, searchParams } = new URL(`http://${host}${request.url}`);
  if (method !== (pathname === '/api/act' ? 'POST' : 'GET')) throw new Refused(405, 'That method is not taken here.');
  if (!pathname.startsWith('/api/')) return sendFile(response, pathname);
  if (!timingSafeEqual(hash('sha256', authorization, 'buffer'), hash('sha256', `Bearer ${token}`, 'buffer')))
    throw new Refused(401, 'Open the address that "falsework ui" has printed.');

  const name = pathname.slice('/api/'.length);
  if (name === 'act') {
    if (!(Number(headers['content-length']) <= LARGEST_BODY)) throw new Refused(413, 'That is too long.');
    return sendJson(response, 200, await perform(sources, parse(actSchema, await json(request))));
  }
  const input: unknown = JSON.parse(searchParams.get('input') ?? '{}');
  if (name === 'logs') return sendLogs(sources, parse(logsSchema, input), response);
  if (!Object.hasOwn(READERS, name)) throw new Refused(404, 'There is nothing here.');
  const given = parse<unknown>(READ_SCHEMAS[name as keyof Reads], input);
  sendJson(response, 200, await READERS[name as keyof Reads](sources, given as never));
}

/** Every screen is the same page, so that its address survives a reload. */
async function sendFile(response: ServerResponse, path: string): Promise<void> {
  const content = await readFile(packaged(`dist/ui/page${FILES.has(path) ? path : '/index.html'}`));
  response.writeHead(200, { 'content-type': `${FILES.get(path) ?? 'text/html'}; charset=utf-8` }).end(content);
}

/** A line of JSON for each line of a log. Those that the page is too slow for are dropped. */
async function sendLogs(
  sources: Sources,
  { step, ...subject }: z.output<typeof logsSchema>,
  response: ServerResponse,
): Promise<void> {
  const leaving = new AbortController();
  response.on('close', () => leaving.abort()).setHeader('content-type', 'application/x-ndjson');
  const { client, release } = await sources.locate(subject);
  const onLine = (line: LogLine): unknown =>
    response.writableLength < 2 ** 20 && response.write(`${JSON.stringify(line)}\n`);
  await client.logs(release, { step, until: leaving.signal, onLine });
  response.end();
}

function fail(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.end();
  const isForbidden = (error as { code?: unknown }).code === 403;
  const status = error instanceof Refused ? error.status : isForbidden ? 403 : (STATUSES[(error as Error).name] ?? 503);
  sendJson(response, status, {
    message: `${isForbidden ? 'Your credentials do not allow this: ' : ''}${messageOf(error)}`,
  });
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

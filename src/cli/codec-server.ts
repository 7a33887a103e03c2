import { createHash, timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Payload, PayloadCodec } from '@temporalio/common';
import * as z from 'zod';
import { messageOf } from '../protocol/problems.js';

export interface CodecServerOptions {
  /** In the order in which they encode. */
  codecs: PayloadCodec[];
  /** The web pages that may call it. */
  origins: string[];
  /** If set, every caller must send it as a bearer token. */
  token?: string;
}

/** Temporal's limit on a whole history is 50 MB, which base64 makes a third larger. */
const LARGEST_BODY = 70 * 2 ** 20;

const bytes = z.base64().transform((text) => Buffer.from(text, 'base64'));
const bodySchema = z.object({
  payloads: z.array(z.object({ metadata: z.record(z.string(), bytes).nullish(), data: bytes.nullish() })).default([]),
});

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|\[?::1\]?)$/.test(host);

/** Speaks Temporal's remote codec protocol: `POST /encode` and `POST /decode`, under any prefix. */
export function createCodecServer(options: CodecServerOptions): Server {
  return createServer((request, response) => {
    handle(request, response, options).catch((error: unknown) => refuse(response, 400, messageOf(error)));
  });
}

async function handle(
  request: IncomingMessage,
  response: ServerResponse,
  { codecs, origins, token }: CodecServerOptions,
): Promise<void> {
  const { origin, host = '', authorization = '' } = request.headers;
  if (origin !== undefined) {
    if (!origins.includes(origin)) return refuse(response, 403, 'This origin was not given with --allow-origin.');
    response.setHeader('access-control-allow-origin', origin);
    response.setHeader('access-control-allow-credentials', 'true');
    response.setHeader(
      'access-control-allow-headers',
      'content-type, x-namespace, authorization, authorization-extras',
    );
  }
  if (request.method === 'OPTIONS') return void response.writeHead(204).end();
  if (token && !isEqual(authorization, `Bearer ${token}`)) return refuse(response, 401, 'A bearer token is needed.');
  // A web page can point its own name at 127.0.0.1, and so reach a server on loopback.
  if (!token && !isLoopback(host.replace(/:\d+$/, '')))
    return refuse(response, 403, 'Without a token, this server answers only to a loopback address.');

  const [, direction] = /^[^?]*\/(encode|decode)(\?|$)/.exec(request.url ?? '') ?? [];
  if (request.method !== 'POST' || !direction) return refuse(response, 404, 'Use POST /encode or POST /decode.');
  if (!(Number(request.headers['content-length']) <= LARGEST_BODY))
    return refuse(response, 413, `A Content-Length of at most ${LARGEST_BODY} is needed.`);
  const body = bodySchema.safeParse(await json(request).catch(() => undefined));
  if (!body.success) return refuse(response, 400, 'The body must be JSON: {"payloads": [{"metadata", "data"}]}.');

  let payloads: Payload[] = body.data.payloads;
  if (direction === 'encode') for (const codec of codecs) payloads = await codec.encode(payloads);
  else for (const codec of codecs.toReversed()) payloads = await codec.decode(payloads);
  response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify({ payloads: payloads.map(toJson) }));
}

function toJson({ metadata, data }: Payload): object {
  const base64 = (value?: Uint8Array | null): string => Buffer.from(value ?? []).toString('base64');
  const entries = Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)] as const);
  return { metadata: Object.fromEntries(entries), data: base64(data) };
}

function isEqual(given: string, expected: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

function refuse(response: ServerResponse, code: number, reason: string): void {
  response.writeHead(code, { 'content-type': 'text/plain', connection: 'close' }).end(`${reason}\n`);
}

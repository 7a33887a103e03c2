import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { messageOf } from '../protocol/problems.js';
import type { Credentials } from './credentials.js';
import { ApiError, hasCode, type Status } from './errors.js';

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** Who is asking, and how to reach them. */
export interface Caller {
  /** A user to impersonate. */
  user?: string;
  signal?: AbortSignal;
  onWarning?: (warning: string) => void;
}

export interface Request extends Caller {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Query;
  headers?: OutgoingHttpHeaders;
  body?: unknown;
}

export interface TransportOptions {
  /** The most requests in flight at once, watches aside. */
  maxRequests?: number;
  onRetry?: (error: ApiError) => void;
}

const DEFAULT_MAX_REQUESTS = 16;
/** Longer than the 30 s that an admission webhook may take. */
const SILENCE_MS = 35_000;
const ATTEMPTS = 4;

/** Raw JSON over HTTP, with a bound on requests and a few quick retries. Longer outages are the caller's to bear. */
export class Transport {
  private readonly limit: LimitFunction;

  constructor(
    readonly credentials: Credentials,
    private readonly options: TransportOptions = {},
  ) {
    this.limit = pLimit(options.maxRequests ?? DEFAULT_MAX_REQUESTS);
  }

  async json<T>(request: Request): Promise<T> {
    return JSON.parse(await this.text(request)) as T;
  }

  async text(request: Request): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.limit(async () => this.read(await this.open(request), request));
      } catch (error) {
        if (!(error instanceof ApiError && error.isTransient) || error.code === 410) throw error;
        this.options.onRetry?.(error);
        if (attempt === ATTEMPTS) throw error;
        const askedMs = (error.status.details?.retryAfterSeconds ?? 0) * 1000;
        await sleep(Math.max(askedMs, 25 * 3 ** (attempt - 1)), undefined, { signal: request.signal });
      }
    }
  }

  /** Sends a request once, and returns the body of a successful reply as a stream. */
  async open(request: Request): Promise<IncomingMessage> {
    request.signal?.throwIfAborted();
    const response = await this.send(request).catch((error: unknown) => this.unreachable(error, request));
    for (const warning of warningsOf(response)) request.onWarning?.(warning);
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;
    const error = new ApiError(code, statusOf(response, await this.read(response, request)));
    if (hasCode(error, 401)) this.credentials.reload();
    throw error;
  }

  url({ path, query = {} }: Pick<Request, 'path' | 'query'>): URL {
    // A server behind a gateway has a path of its own.
    const url = new URL(this.credentials.server.href.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query)) {
      for (const item of [value ?? []].flat()) url.searchParams.append(name, String(item));
    }
    return url;
  }

  async authenticate({ user }: Caller): Promise<https.RequestOptions & { headers: OutgoingHttpHeaders }> {
    const { headers, ...session } = await this.credentials.session();
    return {
      ...session,
      headers: { ...headers, 'user-agent': 'falsework', ...(user && { 'Impersonate-User': user }) },
    };
  }

  private async send(request: Request): Promise<IncomingMessage> {
    const options = await this.authenticate(request);
    const url = this.url(request);
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      accept: 'application/json, */*',
      ...(body && { 'content-type': 'application/json', 'content-length': body.length }),
      ...options.headers,
      ...request.headers,
    };
    const { method, signal } = request;
    return new Promise((resolve, reject) => {
      const outgoing = (url.protocol === 'http:' ? http : https).request(url, {
        ...options,
        method,
        headers,
        signal,
        timeout: SILENCE_MS,
      });
      outgoing.on('timeout', () => outgoing.destroy(new Error(`no answer for ${SILENCE_MS / 1000} s`)));
      outgoing.on('response', resolve).on('error', reject).end(body);
    });
  }

  private read(response: IncomingMessage, request: Request): Promise<string> {
    return text(response).catch((error: unknown) => this.unreachable(error, request));
  }

  private unreachable(cause: unknown, { signal }: Request): never {
    signal?.throwIfAborted();
    const message = `cannot reach the cluster at ${this.credentials.server.origin}: ${messageOf(cause)}`;
    throw new ApiError(0, { message }, { cause });
  }
}

/** Gateways answer errors with HTML or plain text, where the API server sends a Status. */
function statusOf({ statusCode, headers }: IncomingMessage, body: string): Status {
  let status: Status;
  try {
    status = { ...(JSON.parse(body) as Status) };
  } catch {
    status = { message: `the API server answered ${statusCode}: ${body.trim().slice(0, 200)}` };
  }
  const retryAfterSeconds = Number(headers['retry-after']);
  return retryAfterSeconds > 0 ? { ...status, details: { ...status.details, retryAfterSeconds } } : status;
}

function warningsOf({ headers }: IncomingMessage): string[] {
  const quoted = (headers.warning ?? '').matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  return [...quoted].map(([, warning = '']) => warning.replace(/\\(.)/g, '$1'));
}

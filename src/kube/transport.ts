import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { messageOf } from '../protocol/problems.js';
import { SILENCE_MS, type Credentials, type Session } from './credentials.js';
import { ApiError, type Status } from './errors.js';

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** Who is asking, and how to reach them. */
export interface Caller {
  /** A user to impersonate. */
  user?: string;
  signal?: AbortSignal;
  onWarning?: (warning: string) => void;
  /** Runs last thing before each attempt at a write, and may throw to prevent it. Its own requests must be urgent. */
  beforeWrite?: () => Promise<unknown>;
  /** Goes past the queue of requests. */
  isUrgent?: boolean;
}

export interface Request extends Caller {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Query;
  headers?: OutgoingHttpHeaders;
  body?: unknown;
}

export interface TransportOptions {
  /** The most requests in flight at once, watches and urgent ones aside. */
  maxRequests?: number;
  onRetry?: (error: ApiError) => void;
}

const DEFAULT_MAX_REQUESTS = 16;
const ATTEMPTS = 4;
/** A server that has just begun to listen forbids everything, until it has read its roles. */
const WARM_UP_MS = 10_000;

/** Raw JSON over HTTP, with a bound on requests and a few quick retries. Longer outages are the caller's to bear. */
export class Transport {
  private readonly limit: LimitFunction;
  private downAt = -Infinity;

  constructor(
    readonly credentials: Credentials,
    private readonly options: TransportOptions = {},
  ) {
    this.limit = pLimit(options.maxRequests ?? DEFAULT_MAX_REQUESTS);
  }

  async json<T>(request: Request): Promise<T> {
    const body = await this.text(request);
    try {
      return JSON.parse(body) as T;
    } catch (cause) {
      const message = `the reply from ${this.credentials.server.origin} is not JSON, so it may be a gateway's`;
      throw new ApiError(502, { message }, { cause });
    }
  }

  async text(request: Request): Promise<string> {
    const exchange = async (): Promise<string> => this.read(await this.open(request), request);
    for (let attempt = 1; ; attempt++) {
      try {
        return await (request.isUrgent ? exchange() : this.limit(exchange));
      } catch (error) {
        if (!(error instanceof ApiError && error.isTransient) || error.code === 410) throw error;
        this.options.onRetry?.(error);
        if (attempt === ATTEMPTS) throw error;
        await sleep(Math.max(error.retryAfterMs, 25 * 3 ** (attempt - 1)), undefined, { signal: request.signal });
      }
    }
  }

  /** Sends a request once, and returns the body of a successful reply as a stream. */
  async open(request: Request): Promise<IncomingMessage> {
    request.signal?.throwIfAborted();
    const session = await this.credentials.session();
    if (request.method !== 'GET') await request.beforeWrite?.();
    const response = await this.send(request, session).catch((error: unknown) => this.unreachable(error, request));
    for (const warning of warningsOf(response)) request.onWarning?.(warning);
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;
    const status = statusOf(response, await this.read(response, request));
    if (code === 401) this.credentials.reject(session);
    throw new ApiError(
      code === 403 && Date.now() - this.downAt < WARM_UP_MS ? 503 : meaningOf(code, status, request),
      status,
    );
  }

  /** Sends a request once, and returns the reply whatever its status. It is for what lies behind the API server's proxy. */
  async raw(request: Request): Promise<IncomingMessage> {
    const session = await this.credentials.session();
    const response = await this.send(request, session).catch((error: unknown) => this.unreachable(error, request));
    if (response.statusCode === 401) this.credentials.reject(session);
    return response;
  }

  url({ path, query = {} }: Pick<Request, 'path' | 'query'>): URL {
    // A server behind a gateway has a path of its own.
    const url = new URL(this.credentials.server.href.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query)) {
      for (const item of [value ?? []].flat()) url.searchParams.append(name, String(item));
    }
    return url;
  }

  private async send(request: Request, session: Session): Promise<IncomingMessage> {
    const options = actingAs(request, session);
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
    if ((cause as NodeJS.ErrnoException).code === 'ECONNREFUSED') this.downAt = Date.now();
    const message = `cannot reach the cluster at ${this.credentials.server.origin}: ${messageOf(cause)}`;
    throw new ApiError(0, { message }, { cause });
  }
}

/** An impersonated account has its own groups, and not those that the kubeconfig gives its user. */
export function actingAs({ user }: Caller, session: Session): Session {
  const { 'Impersonate-Group': groups, ...headers } = session.headers;
  const identity = user ? { ...headers, 'Impersonate-User': user } : session.headers;
  return { ...session, headers: { ...identity, 'user-agent': 'falsework' } };
}

/** Callers take 404 and 409 to be about their own object, which admission control does not mean by them. */
function meaningOf(code: number, { message = '' }: Status, { path }: Request): number {
  if ([401, 404, 409, 410].includes(code) && /^admission webhook ".*" denied/.test(message)) return 400;
  return code === 409 &&
    /^Operation cannot be fulfilled on resourcequotas/.test(message) &&
    !path.includes('/resourcequotas')
    ? 429
    : code;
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

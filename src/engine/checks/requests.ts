import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { mapValues } from '../../collections.js';
import { ApiError } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import type { Endpoint } from '../../plan/checks.js';
import type { Plan } from '../../plan/schema.js';
import { isMapping } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { jsonIn, type Reply } from '../../readiness/index.js';

/** The request may not be made. That is no outage, so `onUnreachable` does not excuse it. */
export class Refused extends Error {}

export interface CheckRequest {
  headers: Record<string, string>;
  signal: AbortSignal;
  method?: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** For Prometheus. */
  query?: string;
}

const LARGEST_BODY = 2 ** 20;
const THROTTLED = 'Too many requests, please try again later';
const MOST_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

export async function askUrl(given: string, request: CheckRequest, allowed: string[]): Promise<Reply> {
  if (!isAllowed(given, allowed)) throw new Refused(notAllowed(given));
  const first = withQuery(new URL(given), request.query);
  for (let url = first, redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    // Credentials are for the server that the Plan names.
    const headers = url.origin === first.origin ? request.headers : {};
    const response = await get(url, { headers, signal: request.signal });
    const location = REDIRECTS.includes(response.statusCode ?? 0) && response.headers.location;
    if (!location) return replyOf(response);
    response.destroy();
    const next = URL.canParse(location, url.href) ? new URL(location, url).href : location;
    if (!isAllowed(next, allowed)) throw new Refused(`it redirects, and ${notAllowed(next)}`);
    url = new URL(next);
  }
  throw new Refused(`it redirects more than ${MOST_REDIRECTS} times`);
}

/** Asks a Service or a pod. */
export async function askThroughApiServer(
  kube: Kube,
  {
    resource,
    name,
    namespace,
    port,
    scheme = 'http',
    path = '/',
  }: Pick<Endpoint, 'namespace' | 'port' | 'scheme' | 'path'> & { resource: 'services' | 'pods'; name?: string },
  { headers, signal, method, query }: CheckRequest,
): Promise<Reply> {
  // Parsing resolves any dot segments first, so the path cannot lead out of the proxy to another API.
  const { pathname, search } = withQuery(new URL(`http://service${path}`), query);
  const proxy = `/api/v1/namespaces/${namespace}/${resource}/${scheme}:${name}:${port}/proxy`;
  const response = await kube.with({ signal }).getRaw(proxy + pathname + search, headers, method);
  const reply = await replyOf(response);
  const [{ status, body }, json] = [reply, jsonIn(reply.body)];
  // The API server's own errors, such as "no endpoints available", are not the Service's answer.
  const own =
    status >= 400 && isMapping(json) && json.kind === 'Status' && json.apiVersion === 'v1' && String(json.message);
  if ((status === 429 && (own || body.startsWith(THROTTLED))) || (status === 401 && own))
    throw new ApiError(status, { message: own || `the API server answered 429: ${body.trim()}` });
  if (own) throw new (status === 403 ? Refused : Error)(own);
  return reply;
}

/** Unlike `fetch`, it sends every header, `Host` too. */
function get(url: URL, options: Omit<CheckRequest, 'query'>): Promise<IncomingMessage> {
  return new Promise((resolve, reject) =>
    (url.protocol === 'http:' ? http : https).get(url, { ...options, agent: false }, resolve).on('error', reject),
  );
}

async function replyOf(response: IncomingMessage): Promise<Reply> {
  const headers = mapValues(response.headers, String);
  return { status: response.statusCode ?? 0, headers, body: await read(response) };
}

function withQuery(url: URL, query: string | undefined): URL {
  if (query === undefined) return url;
  url.pathname = url.pathname.replace(/(\/api\/v1\/query)?\/?$/, '/api/v1/query');
  url.searchParams.set('query', query);
  return url;
}

async function read(body: AsyncIterable<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > LARGEST_BODY) throw new Refused('the answer is larger than 1 MiB');
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Whether a URL has the origin of an allowed one, and a path at or below its path. */
export function isAllowed(url: string, allowed: string[]): boolean {
  if (!URL.canParse(url)) return false;
  const { origin, pathname, protocol } = new URL(url);
  // Some servers read these as a way up, although the URL standard does not.
  if (!/^https?:$/.test(protocol) || /(\.|%2e){2}(%2f|%5c|;)|(%2f|%5c)(\.|%2e){2}/i.test(pathname)) return false;
  return allowed
    .map((each) => new URL(each))
    .some((base) => base.origin === origin && `${pathname}/`.startsWith(base.pathname.replace(/\/?$/, '/')));
}

function notAllowed(url: string): string {
  return `the worker may not fetch ${url.replace(/[?#].*/s, '')}; start it with --allow-url, or use "service"`;
}

/** A URL that holds a placeholder is judged when it is fetched. */
export function urlProblems({ spec }: Plan, allowed: string[]): Problem[] {
  return spec.steps.flatMap((step) =>
    (step.checks ?? []).flatMap(({ name, http, prometheus }) => {
      const url = (http ?? prometheus)?.url;
      if (!url || url.includes('${') || isAllowed(url, allowed)) return [];
      return { message: `check ${name} of step ${step.name}: ${notAllowed(url)}` };
    }),
  );
}

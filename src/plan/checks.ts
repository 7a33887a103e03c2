import * as z from 'zod';
import { duration } from '../protocol/options.js';
import type { Path, Problem } from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';

// The Plan's schema imports this file, so these cannot come from there.
const text = z.string().min(1);
const label = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be lower-case letters, digits and dashes');
const secret = z.strictObject({ secretKeyRef: z.strictObject({ name: text, key: text }) });
const verdict = z.enum(['fail', 'pass']);

const endpoint = z.strictObject({
  url: text.optional().describe('Fetched by the worker, if it lies under one of its --allow-url'),
  service: label.optional().describe("A Service, reached through the API server's proxy"),
  namespace: label.optional().describe("The Service's; the step's by default"),
  port: z
    .union([z.int().min(1).max(65_535), label])
    .optional()
    .describe("The Service's, by number or name"),
  scheme: z.enum(['http', 'https']).optional().describe('With `service`'),
  path: z.string().regex(/^\//, 'must start with a slash').optional().describe('With `service`'),
  headers: z
    .record(z.string().regex(/^[\w-]+$/, 'must be the name of a header'), z.union([z.string(), secret]))
    .optional()
    .describe('Each is text or a `secretKeyRef`'),
  bearerToken: secret.optional().describe('With `url`: a `secretKeyRef`'),
  basicAuth: z
    .strictObject({ username: z.union([text, secret]), password: secret })
    .optional()
    .describe('With `url`: a `username`, and a `password` that is a `secretKeyRef`'),
});

export const checkSchema = z.strictObject({
  name: z
    .string()
    .regex(/^\w[\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots and dashes')
    .describe('Unique in the step'),
  http: endpoint.optional().describe('A request; any 2xx passes by default'),
  prometheus: endpoint.extend({ query: text }).optional().describe('The same fields, and a `query`'),
  pass: text
    .optional()
    .describe('CEL over status, headers, body and json; for Prometheus, over the value and labels of each series'),
  after: duration
    .optional()
    .describe("How long to wait before the first measurement; by default the query's longest range"),
  for: duration.optional().describe('How long it must pass; once by default'),
  every: duration.optional().describe('The time between measurements; 30s by default'),
  timeout: duration.optional().describe("For one measurement; 10s by default. The step's timeout does not end a check"),
  maxFailures: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe('How many measurements may fail; none by default. Each adds one at the end'),
  watch: z
    .boolean()
    .optional()
    .describe(
      'Whether a Rollout goes on measuring it; true unless the step is temporary. Make it false if it needs a helper',
    ),
  onNoData: verdict.optional().describe('What an empty result or NaN counts as; fail by default'),
  onUnreachable: verdict.optional().describe('What no answer counts as; fail by default'),
});

export type Check = z.output<typeof checkSchema>;
export type Endpoint = z.output<typeof endpoint>;

/** The API server would take these for itself, and they would change as whom the run acts. */
const API_SERVER_HEADERS = /^(authorization|impersonate-.*|x-remote-.*|host|connection|upgrade)$/i;
const SHORTEST_MS = 100;
const LONGEST_TIMEOUT_MS = 60_000;

/** What the schema cannot see. Paths start at the step. */
export function* checkProblems({
  checks = [],
  onDestroy,
}: {
  checks?: Check[];
  onDestroy?: boolean;
}): Generator<Problem> {
  if (onDestroy && checks.length > 0) yield { path: ['checks'], message: 'an onDestroy step cannot have checks' };
  for (const [index, check] of checks.entries()) {
    const at = (message: string, ...path: Path): Problem => ({ path: ['checks', index, ...path], message });
    if (checks.findIndex(({ name }) => name === check.name) < index)
      yield at(`another check of this step is named "${check.name}"`, 'name');
    if (!check.http === !check.prometheus) yield at('give it either http or prometheus');
    if (check.prometheus && !check.pass) yield at('is required, such as value < 0.01', 'pass');
    for (const field of ['every', 'timeout'] as const)
      if (check[field] && toMilliseconds(check[field]) < SHORTEST_MS) yield at('must be at least 100ms', field);
    if (check.timeout && toMilliseconds(check.timeout) > LONGEST_TIMEOUT_MS) yield at('must be at most 1m', 'timeout');
    for (const kind of ['http', 'prometheus'] as const) {
      const given = check[kind];
      for (const { message, path = [] } of given ? endpointProblems(given) : []) yield at(message, kind, ...path);
    }
  }
}

function* endpointProblems(given: Endpoint): Generator<Problem> {
  const { url, service, headers = {}, bearerToken, basicAuth } = given;
  if (!url === !service) {
    yield { message: 'give it either url or service' };
    return;
  }
  if (bearerToken && basicAuth) yield { message: 'give it either bearerToken or basicAuth' };
  if (url) {
    if (/^\w+:\/\/[^/?#]*@/.test(url))
      yield { path: ['url'], message: 'must hold no credentials; basicAuth takes them from a Secret' };
    else if (!/^(https?:\/\/|\$\{)/i.test(url)) yield { path: ['url'], message: 'must start with http:// or https://' };
    for (const field of ['namespace', 'port', 'scheme', 'path'] as const)
      if (given[field] !== undefined) yield { path: [field], message: 'goes with service; a url says this itself' };
    return;
  }
  const message = "does not pass through the API server's proxy; use url, or another header";
  if (given.port === undefined) yield { path: ['port'], message: 'is required with service' };
  if (bearerToken || basicAuth) yield { path: [bearerToken ? 'bearerToken' : 'basicAuth'], message };
  for (const name of Object.keys(headers))
    if (API_SERVER_HEADERS.test(name)) yield { path: ['headers', name], message };
}

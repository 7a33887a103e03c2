import { validateHeaderValue } from 'node:http';
import { ApiError, hasCode } from '../../kube/errors.js';
import type { Check, Endpoint } from '../../plan/checks.js';
import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import { toMilliseconds, truncated } from '../../protocol/text.js';
import { judgeReply, type Measurement } from '../../readiness/index.js';
import { maskOf, type Mask } from '../model/mask.js';
import { DEFAULT_CHECK_TIMEOUT } from '../model/tally.js';
import type { ReleaseAccess } from '../release-access.js';
import { askThroughApiServer, askUrl, Refused } from './requests.js';

export interface Measuring {
  access: ReleaseAccess;
  allowedUrls: string[];
  /** Hides the release's secrets. */
  mask: Mask;
}

type Value = NonNullable<Endpoint['headers']>[string];

const LONGEST_SEEN = 300;
/** Text is masked before it is cut to size, and this much is enough to hold any secret that the cut would split. */
const LONGEST_MASKED = 20_000;

/** Takes one measurement. What it saw is masked, and short. */
export async function measure(measuring: Measuring, step: Step, check: Check): Promise<Measurement> {
  const credentials: string[] = [];
  const { seen, ...verdict } = await ask(measuring, step, check, credentials).catch((error: unknown): Measurement => {
    if (error instanceof Refused) return { outcome: 'failed', seen: error.message };
    throw error;
  });
  const masked = measuring.mask(maskOf(credentials)(seen.slice(0, LONGEST_MASKED)));
  return { ...verdict, seen: truncated(masked.replace(/\s+/g, ' '), LONGEST_SEEN) };
}

async function ask(
  { access, allowedUrls }: Measuring,
  step: Step,
  check: Check,
  credentials: string[],
): Promise<Measurement> {
  const endpoint = check.http ?? check.prometheus ?? {};
  const headers = await headersOf(endpoint, async (value) => {
    if (typeof value === 'string') return value;
    const secret = await readCredential(access, value.secretKeyRef);
    credentials.push(secret);
    return secret;
  });
  const { timeout = DEFAULT_CHECK_TIMEOUT } = check;
  const deadline = AbortSignal.timeout(toMilliseconds(timeout));
  const signal = AbortSignal.any([deadline, ...(access.call.signal ? [access.call.signal] : [])]);
  const request = { headers, signal, query: check.prometheus?.query };
  const namespace = endpoint.namespace ?? step.namespace ?? access.release.namespace;
  try {
    const reply = endpoint.url
      ? await askUrl(endpoint.url, request, allowedUrls)
      : await askThroughApiServer(
          access.kube,
          { ...endpoint, resource: 'services', name: endpoint.service, namespace },
          request,
        );
    return judgeReply(check, reply);
  } catch (error) {
    access.call.signal?.throwIfAborted();
    // While the API server is out, nothing has been learnt of the Service, so that is no measurement.
    if (error instanceof Refused || (error instanceof ApiError && !deadline.aborted)) throw error;
    const cause = messageOf((error as Error).cause ?? error) || messageOf(error);
    return { outcome: 'unreachable', seen: deadline.aborted ? `no answer within ${timeout}` : cause };
  }
}

async function headersOf(
  { headers = {}, bearerToken, basicAuth }: Endpoint,
  resolve: (value: Value) => Promise<string>,
): Promise<Record<string, string>> {
  const all = new Map<string, string>();
  for (const [name, value] of Object.entries(headers)) all.set(name.toLowerCase(), await resolve(value));
  if (bearerToken) all.set('authorization', `Bearer ${await resolve(bearerToken)}`);
  if (basicAuth) {
    const pair = `${await resolve(basicAuth.username)}:${await resolve(basicAuth.password)}`;
    all.set('authorization', `Basic ${Buffer.from(pair).toString('base64')}`);
  }
  for (const [name, value] of all) {
    try {
      validateHeaderValue(name, value);
    } catch {
      throw new Refused(`the value of header ${name} has a character that no header can hold`);
    }
  }
  return Object.fromEntries(all);
}

async function readCredential(
  { kube, release: { namespace } }: ReleaseAccess,
  { name, key }: { name: string; key: string },
): Promise<string> {
  const secret = await kube
    .get<KubeObject & { data?: Record<string, string> }>({ apiVersion: 'v1', kind: 'Secret', namespace, name })
    .catch((error: unknown) => {
      throw hasCode(error, 403) ? new Refused(error.message) : error;
    });
  const value = new Map(Object.entries(secret?.data ?? {})).get(key);
  if (value === undefined) throw new Refused(`there is no Secret ${namespace}/${name} with the key "${key}"`);
  // A Secret that was made from a file often ends in a newline.
  return Buffer.from(value, 'base64').toString().trim();
}

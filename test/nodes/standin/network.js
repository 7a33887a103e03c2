// The stand-ins speak JSON over HTTP, where Curve's daemons speak brpc. Status pages are text in both.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const TIMEOUT_MS = 10_000;
/** brpc gives every server these pages. */
const BUILT_IN = { '/': () => ({}), '/health': () => 'OK' };

/** An answer from a peer that was reached, and said no. */
export class Refusal extends Error {}

export async function call(address, path, body = {}, timeoutMs = TIMEOUT_MS) {
  const options = { method: 'POST', agent: false, signal: AbortSignal.timeout(timeoutMs) };
  const [response] = await once(request(`http://${address}${path}`, options).end(JSON.stringify(body)), 'response');
  const answer = await json(response);
  if (response.statusCode === 200) return answer;
  throw new (response.statusCode === 409 ? Refusal : Error)(answer.message);
}

/** Tries each address until one answers, and goes round again while a peer restarts or a leader is elected. */
export async function callAny(addresses, path, body, rounds = 100) {
  for (let round = 1; ; round++) {
    let failure;
    for (const address of addresses) {
      try {
        return await call(address, path, body);
      } catch (error) {
        if (error instanceof Refusal) throw error;
        failure = error;
      }
    }
    if (round === rounds) throw new Error(`none of ${addresses} answers ${path}: ${failure.message}`);
    await sleep(300);
  }
}

/** Fails if the address is not this host's, or the port is taken. */
export async function serve(address, routes = {}) {
  const [host, port] = address.split(':');
  const server = createServer(async (incoming, response) => {
    try {
      const body = incoming.method === 'POST' ? await json(incoming) : undefined;
      const [, route, rest] = incoming.url.split('/');
      const handler = routes[`/${route}`] ?? BUILT_IN[`/${route}`];
      if (!handler) return response.writeHead(404).end(JSON.stringify({ message: `there is no ${route}` }));
      const answer = (await handler(body, rest)) ?? {};
      response.end(typeof answer === 'string' ? answer : JSON.stringify(answer));
    } catch (error) {
      response.writeHead(error instanceof Refusal ? 409 : 503).end(JSON.stringify({ message: error.message }));
    }
  });
  await once(server.listen(Number(port), host), 'listening');
  return server;
}

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll } from '@jest/globals';
import { env, fileWith } from '../support/index.js';

const stops = [];
afterAll(() => stops.forEach((stop) => stop()));

/** The address, certificate and token in a sandbox's kubeconfig. */
export function accessOf(kubeconfig = env.KUBECONFIG) {
  const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  const { server, 'certificate-authority': caFile } = clusters[0].cluster;
  return { server, caFile, token: users[0].user.token };
}

export const kubeconfigOf = (cluster, user) => ({
  clusters: [{ name: 'test', cluster }],
  users: [{ name: 'test', user }],
  contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  'current-context': 'test',
});

/** An error as the API server would send it. */
export const refusal = (code, headers = {}) => ({
  statusCode: code,
  headers,
  text: JSON.stringify({ kind: 'Status', code, message: `injected ${code}` }),
});

/**
 * Stands on loopback before the sandbox's API server. `intercept(request, forward)` gives the reply: what `forward()`
 * gave, `{ statusCode, headers, text }`, or nothing to drop the connection. An exec can only be delayed.
 */
export async function startProxy(intercept = (request, forward) => forward(), tls = {}) {
  const { server, caFile, token } = accessOf();
  const { hostname: host, port } = new URL(server);
  const [cert, key] = [readFileSync(caFile), readFileSync(caFile.replace(/crt$/, 'key'))];
  const agent = new https.Agent({ ca: cert, keepAlive: true });

  const proxy = https.createServer({ cert, key, ...tls }, async (incoming, outgoing) => {
    try {
      const request = { ...describe(incoming), body: await buffer(incoming) };
      const forward = async () => {
        const { method, path, query, headers, body } = request;
        const upstream = https.request({ host, port, agent, method, headers, path: `${path}?${query}` });
        return (await once(upstream.on('error', () => outgoing.destroy()).end(body), 'response'))[0];
      };
      const reply = await intercept(request, forward);
      if (!reply) return void outgoing.destroy();
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
      if (reply.text === undefined) pipeline(reply, outgoing, () => undefined);
      else outgoing.end(reply.text);
    } catch (error) {
      outgoing.destroy();
      if (!error.code) throw error;
    }
  });
  proxy.on('upgrade', (incoming, socket) => {
    socket.on('error', () => undefined);
    const lines = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}`);
    const tunnel = () => {
      const upstream = connect({ host, port: Number(port), ca: cert });
      upstream.write([`GET ${incoming.url} HTTP/1.1`, ...lines, '', ''].join('\r\n'));
      pipeline(socket, upstream, socket, () => undefined);
    };
    void intercept(describe(incoming), async () => tunnel());
  });
  proxy.keepAliveTimeout = 0;
  await once(proxy.listen(0, host), 'listening');

  const stop = () => (proxy.close().closeAllConnections(), agent.destroy());
  stops.push(stop);
  const cluster = { server: `https://${host}:${proxy.address().port}`, 'certificate-authority': caFile };
  return { cluster, token, kubeconfig: fileWith(kubeconfigOf(cluster, { token }), 'kubeconfig'), stop };
}

function describe({ method, url, headers, socket }) {
  const { pathname: path, searchParams: query } = new URL(url, 'https://localhost');
  const isWrite = method !== 'GET' && !query.has('dryRun');
  return { method, path, query, headers, socket, isWrite, isWatch: query.has('watch') };
}

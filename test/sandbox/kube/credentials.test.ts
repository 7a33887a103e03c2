import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterAll, expect, test } from '@jest/globals';
import { Kube } from '../../../src/kube/kube.js';
import { accessOf, kubeconfigOf, refusal, startProxy } from '../../durability/proxy.js';
import { cli, failureOf, fileWith, folderWith, ref } from '../../support/index.js';

const { server, caFile, token } = accessOf();
const direct = { server, 'certificate-authority': caFile };
const closers = [];
afterAll(() => closers.forEach((close) => close()));

function connected(cluster, user, files = {}) {
  const folder = folderWith({ kubeconfig: kubeconfigOf(cluster, user), ...files });
  const kube = Kube.connect({ kubeconfig: join(folder, 'kubeconfig') });
  closers.push(() => kube.close());
  const write = (name, text) => writeFileSync(join(folder, name), text);
  return { kube, folder, write, ask: async () => (await kube.get(ref('Namespace', undefined, 'default'))).kind };
}

test('reads a token file beside the kubeconfig, and again after a 401', async () => {
  const { ask, write } = connected(direct, { tokenFile: 'token' }, { token: 'expired\n' });
  expect(await failureOf(ask())).toMatchObject({ code: 401, isTransient: true });
  write('token', `${token}\n`);
  expect(await ask()).toBe('Namespace');
});

test('outlasts a kubeconfig that is half written, and takes no token that is meant for another server', async () => {
  const { ask, write } = connected(direct, { token: 'expired' });
  write('kubeconfig', '{"clusters": [');
  expect(await failureOf(ask())).toMatchObject({ code: 401 });
  write('kubeconfig', JSON.stringify(kubeconfigOf({ ...direct, server: `${server}/other` }, { token })));
  expect(await failureOf(ask())).toMatchObject({ code: 401 });
  write('kubeconfig', JSON.stringify(kubeconfigOf(direct, { token })));
  expect(await ask()).toBe('Namespace');
});

test('runs a credential plugin as kubectl does, and once more for many refusals', async () => {
  let valid = 'first';
  const proxy = await startProxy((request, forward) => {
    if (request.headers.authorization !== `Bearer ${valid}`) return refusal(401);
    request.headers.authorization = `Bearer ${token}`;
    return forward();
  });
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', provideClusterInfo: true };
  const plugin = '#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" >>calls\ncat credential';
  const credential = (token) => JSON.stringify({ status: { token, expirationTimestamp: '2999-01-01T00:00:00Z' } });
  const { ask, folder, write } = connected(proxy.cluster, { exec }, { plugin, credential: credential('first') });
  chmodSync(join(folder, 'plugin'), 0o700);
  await ask();
  write('credential', credential((valid = 'second')));
  await Promise.all(Array.from({ length: 10 }, ask));

  const calls = readFileSync(join(folder, 'calls'), 'utf8').trim().split('\n');
  const spec = { interactive: false, cluster: { server: proxy.cluster.server } };
  const info = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec };
  expect(calls.map((line) => JSON.parse(line))).toMatchObject([info, info]);
});

test.each([
  ['echo "please sign in" >&2; exit 1', /cannot get credentials for .*: please sign in$/],
  ['echo bare-token', /: the plugin did not print an ExecCredential$/],
])('says why a plugin gave nothing: %s', async (script, message) => {
  const { ask } = connected(direct, { exec: { command: 'sh', args: ['-c', script] } });
  expect(await failureOf(ask())).toMatchObject({ isTransient: true, message: expect.stringMatching(message) });
});

test('presents a client certificate', async () => {
  const presented = new Set();
  const intercept = (request, forward) => {
    presented.add(request.socket.getPeerCertificate().fingerprint256);
    request.headers.authorization = `Bearer ${token}`;
    return forward();
  };
  const proxy = await startProxy(intercept, { requestCert: true, rejectUnauthorized: false });
  const files = { crt: readFileSync(caFile, 'utf8'), key: readFileSync(caFile.replace(/crt$/, 'key'), 'utf8') };
  await connected(proxy.cluster, { 'client-certificate': 'crt', 'client-key': 'key' }, files).ask();
  expect([...presented]).toEqual([new X509Certificate(files.crt).fingerprint256]);
});

test("acts with the kubeconfig's groups, but does not lend them to an account", async () => {
  const { kube, ask } = connected(direct, { token, as: 'someone', 'as-groups': ['other', 'system:masters'] });
  expect(await ask()).toBe('Namespace');
  const account = kube.with({ user: 'system:serviceaccount:default:default' });
  expect(await failureOf(account.list(ref('Secret', 'default')))).toMatchObject({ code: 403 });
});

test('tunnels through proxy-url, and through HTTPS_PROXY', async () => {
  const { hostname, port } = new URL(server);
  const tunnels = [];
  const gateway = http.createServer().on('connect', ({ url, headers }, socket) => {
    tunnels.push([url, headers['proxy-authorization']]);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(port), hostname), socket, () => undefined);
  });
  await once(gateway.listen(0, hostname), 'listening');
  closers.push(() => gateway.close());
  const address = `${hostname}:${gateway.address().port}`;
  const hidden = { ...direct, server: `https://cluster.localhost:${port}`, 'tls-server-name': 'kubernetes' };

  const { ask } = connected({ ...hidden, 'proxy-url': `http://user:pass@${address}` }, { token });
  await ask();
  await ask();
  expect(tunnels.splice(0)).toEqual([[`cluster.localhost:${port}`, `Basic ${btoa('user:pass')}`]]);

  const env = { KUBECONFIG: fileWith(kubeconfigOf(hidden, { token })), HTTPS_PROXY: address };
  expect(await cli(['list'], { env: { ...env, NO_PROXY: '', no_proxy: '' } })).toMatchObject({ code: 0 });
  expect(tunnels).toContainEqual([`cluster.localhost:${port}`, undefined]);
});

test('speaks plain HTTP, as kubectl proxy serves it', async () => {
  const plain = http.createServer((_request, response) => response.end('{"major":"1"}'));
  await once(plain.listen(0, '127.0.0.1'), 'listening');
  closers.push(() => plain.close());
  const { kube } = connected({ server: `http://127.0.0.1:${plain.address().port}` }, {});
  expect(await kube.getPath('/version')).toEqual({ major: '1' });
});

test('names a server that is no URL', () => {
  expect(() => connected({ server: 'localhost:1' }, { token })).toThrow(/cluster "test" a server that is not an http/);
});

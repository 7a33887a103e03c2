import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { createCodecServer } from '../../../src/cli/codec-server.js';
import { EncryptionCodec } from '../../../src/client/encryption.js';

const UI = 'http://localhost:8233';
const codecs = [new EncryptionCodec([Buffer.alloc(32, 1).toString('base64')])];
const plain = JSON.stringify({ payloads: [{ metadata: { encoding: btoa('json/plain') }, data: btoa('"hello"') }] });

async function ask({ token, origins = [], method = 'POST', path = '/decode', headers = {}, body = plain }) {
  const server = createCodecServer({ codecs, origins, token }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    const sent = request({ host: '127.0.0.1', port: server.address().port, method, path, headers, agent: false });
    const [response] = await once(sent.end(method === 'POST' ? body : undefined), 'response');
    const allowed = response.headers['access-control-allow-origin'];
    return { code: response.statusCode, allowed, body: await text(response) };
  } finally {
    server.close();
  }
}

test('it decodes what it encoded, also under a namespace', async () => {
  const { body } = await ask({ path: '/encode' });
  expect(body).not.toContain(btoa('"hello"'));
  expect(await ask({ path: '/default/decode?preserveStorageRefs=true', body })).toMatchObject({ body: plain });
});

test.each([
  ['a web page, by default', { headers: { origin: UI } }, 403],
  ['another web page', { origins: [UI], headers: { origin: 'http://localhost:3000' } }, 403],
  ['a name that is not of loopback', { headers: { host: 'codec.example:8888' } }, 403],
  ['no token', { token: 'right' }, 401],
  ['the wrong token', { token: 'right', headers: { authorization: 'Bearer wrong' } }, 401],
  ['another path', { path: '/' }, 404],
  ['a body that is not JSON', { body: '{' }, 400],
  ['data that is not base64', { body: '{"payloads": [{"data": "?"}]}' }, 400],
  ['a body of unknown length', { headers: { 'transfer-encoding': 'chunked' } }, 413],
])('it refuses %s', async (_name, options, code) => {
  expect(await ask(options)).toMatchObject({ code, allowed: undefined });
});

test('it answers an allowed page, whose preflight carries no token', async () => {
  const options = { origins: [UI], token: 'right' };
  expect(await ask({ ...options, method: 'OPTIONS', headers: { origin: UI } })).toMatchObject({
    code: 204,
    allowed: UI,
  });
  const headers = { origin: UI, authorization: 'Bearer right', host: 'codec.example' };
  expect(await ask({ ...options, headers })).toEqual({ code: 200, allowed: UI, body: plain });
});

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { env, folderWith } from '../../support/index.js';

const PERMISSION_DENIED = '7';

function certificates() {
  const folder = folderWith();
  const issue = (name, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    execFileSync(
      'openssl',
      ['req', '-x509', ...key, '-out', `${name}.pem`, '-subj', `/CN=${name}`, '-days', '1', ...more],
      { cwd: folder, stdio: 'pipe' },
    );
  };
  const leaf = ['-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'basicConstraints=CA:FALSE'];
  issue('ca');
  issue('server', ...leaf, '-addext', 'subjectAltName=DNS:temporal.test');
  issue('client', ...leaf);
  return (name) => join(folder, name);
}

/** Stands before the sandbox's Temporal as Temporal Cloud would: mutual TLS, an API key, and no operator service. */
export async function startGateway(apiKey) {
  const path = certificates();
  const [key, cert, ca] = ['server.key', 'server.pem', 'ca.pem'].map((name) => readFileSync(path(name)));
  const upstream = connect(`http://${env.TEMPORAL_ADDRESS}`);
  const sessions = new Set();
  const server = createSecureServer({ key, cert, ca, requestCert: true }).on('session', (session) =>
    sessions.add(session),
  );
  server.on('stream', (stream, { ':authority': _authority, ':scheme': _scheme, ...headers }) => {
    stream.on('error', () => undefined);
    if (headers.authorization !== `Bearer ${apiKey}` || headers[':path'].includes('OperatorService')) {
      return stream.resume().respond(
        {
          'content-type': 'application/grpc',
          'grpc-status': PERMISSION_DENIED,
          'grpc-message': 'Request unauthorized.',
        },
        { endStream: true },
      );
    }
    const request = stream.pipe(upstream.request(headers)).on('error', () => stream.close());
    let trailers = {};
    request.on('trailers', (received) => (trailers = received));
    request.on('response', (response) => {
      const isWhole = 'grpc-status' in response;
      if (stream.closed) return;
      stream.respond(response, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) request.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => request.close());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
      TEMPORAL_API_KEY: apiKey,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: path('ca.pem'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: path('client.pem'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: path('client.key'),
    },
    stop() {
      for (const session of [...sessions, upstream]) session.destroy();
      server.close();
    },
  };
}

import { generateKeyPair, randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LOOPBACK } from './ports.js';

/** How to reach a sandbox's API server, and the files that it authenticates with. */
export interface Access {
  directory: string;
  port: number;
  server: string;
  token: string;
  kubeconfig: string;
  /** The API server writes this self-signed certificate, and its key, when it first starts. */
  caFile: string;
  keyFile: string;
  tokenFile: string;
  signingKeyFile: string;
}

const NAME = 'falsework-sandbox';

export async function writeAccess(directory: string, port: number): Promise<Access> {
  const access: Access = {
    directory,
    port,
    server: `https://${LOOPBACK}:${port}`,
    token: randomBytes(24).toString('hex'),
    kubeconfig: join(directory, 'kubeconfig'),
    caFile: join(directory, 'apiserver.crt'),
    keyFile: join(directory, 'apiserver.key'),
    tokenFile: join(directory, 'tokens.csv'),
    signingKeyFile: join(directory, 'service-accounts.key'),
  };
  const { privateKey } = await promisify(generateKeyPair)('ec', { namedCurve: 'P-256' });
  const secret = { mode: 0o600 };
  await writeFile(access.signingKeyFile, privateKey.export({ type: 'sec1', format: 'pem' }), secret);
  await writeFile(access.tokenFile, `${access.token},admin,admin,system:masters\n`, secret);
  await writeFile(access.kubeconfig, JSON.stringify(kubeconfigOf([[NAME, access]]), null, 2), secret);
  return access;
}

/** The first context is the current one. */
export function kubeconfigOf(contexts: [name: string, Pick<Access, 'server' | 'caFile' | 'token'>][]): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: contexts.map(([name, { server, caFile }]) => ({
      name,
      cluster: { server, 'certificate-authority': caFile },
    })),
    users: contexts.map(([name, { token }]) => ({ name, user: { token } })),
    contexts: contexts.map(([name]) => ({ name, context: { cluster: name, user: name } })),
    'current-context': contexts[0]?.[0],
  };
}

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApiError } from '../../kube/errors.js';
import { messageOf } from '../../protocol/problems.js';
import type { ClusterView } from './cluster-view.js';

/**
 * Serves a view of the cluster on loopback while `work` runs, and gives it a kubeconfig for that. Helm thus holds no
 * credentials, can only read, and reads as the view's own user.
 */
export async function throughGateway<T>(view: ClusterView, work: (kubeconfig: object) => Promise<T>): Promise<T> {
  // Go's client sends no token over plain HTTP, so the path is what keeps the machine's other users out.
  const prefix = `/${randomBytes(24).toString('hex')}`;
  let outage: Error | undefined;
  const answer = async (method = '', url = ''): Promise<[code: number, body: unknown]> => {
    const [path = ''] = url.split('?');
    try {
      if (method !== 'GET' || !path.startsWith(`${prefix}/`)) throw new ApiError(403, { message: 'forbidden' });
      return [200, await view.get(path.slice(prefix.length))];
    } catch (error) {
      const { code = 0, status = {} } = error instanceof ApiError ? error : {};
      if (code === 0 || code === 401) outage ??= error as Error;
      return [
        code || 502,
        { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: messageOf(error), ...status },
      ];
    }
  };
  const server = createServer(({ method, url }, response) => {
    void answer(method, url).then(([code, body]) =>
      response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const result = await work({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'view', cluster: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` } },
      ],
      contexts: [{ name: 'view', context: { cluster: 'view' } }],
      'current-context': 'view',
    });
    // Helm goes on without the API groups that it could not read, and would leave objects out.
    if (outage) throw outage;
    return result;
  } catch (error) {
    throw outage ?? error;
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

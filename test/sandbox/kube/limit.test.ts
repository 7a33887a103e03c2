import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { Kube } from '../../../src/kube/kube.js';
import { env, fileWith, kube, ref } from '../../support/index.js';

test.each([2, 5])('with a bound of %i, a burst of requests uses that many connections', async (maxRequests) => {
  const { host, port } = new URL(kube.server);
  let connections = 0;
  const relay = createServer((socket) => {
    connections++;
    const upstream = connect(Number(port), '127.0.0.1');
    for (const end of [socket, upstream]) end.on('error', () => undefined);
    socket.pipe(upstream).pipe(socket);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = fileWith(readFileSync(env.KUBECONFIG, 'utf8').replace(host, `127.0.0.1:${relay.address().port}`));
  const bounded = Kube.connect({ kubeconfig, maxRequests });

  await Promise.all(Array.from({ length: 30 }, () => bounded.get(ref('Namespace', undefined, 'default'))));
  bounded.close();
  relay.close();
  expect(connections).toBe(maxRequests);
});

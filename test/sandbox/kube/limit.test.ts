import { expect, test } from '@jest/globals';
import { Kube } from '../../../src/kube/kube.js';
import { startProxy } from '../../durability/proxy.js';
import { ref } from '../../support/index.js';

test.each([2, 5])('with a bound of %i, a burst of requests uses that many connections', async (maxRequests) => {
  const connections = new Set();
  const { kubeconfig } = await startProxy(({ socket }, forward) => {
    connections.add(socket);
    return forward();
  });
  const bounded = Kube.connect({ kubeconfig, maxRequests });

  await Promise.all(Array.from({ length: 30 }, () => bounded.get(ref('Namespace', undefined, 'default'))));
  bounded.close();
  expect(connections.size).toBe(maxRequests);
});

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { connectTo } from '../../../src/client/temporal.js';
import { env } from '../../support/index.js';

test('waits for a Temporal server that is there, but slow to answer', async () => {
  const [host, port] = env.TEMPORAL_ADDRESS.split(':');
  const sockets = [];
  const held = [];
  // Nothing is answered until the client has given up once, and come again.
  const front = createServer((socket) => {
    sockets.push(socket.on('error', () => undefined));
    held.push(socket);
    if (sockets.length === 1) return;
    for (const each of held.splice(0)) {
      const upstream = connect(Number(port), host).on('error', () => undefined);
      sockets.push(upstream);
      each.pipe(upstream).pipe(each);
    }
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${front.address().port}`;
  try {
    const connection = await connectTo({ address, namespace: 'default', connection: { address } });
    expect((await connection.workflowService.getSystemInfo({})).serverVersion).toMatch(/^\d/);
    await connection.close();
  } finally {
    for (const socket of sockets) socket.destroy();
    front.close();
  }
});

import { once } from 'node:events';
import { createConnection } from 'node:net';
import { Connection } from '@temporalio/client';
import { unreachable, type TemporalSettings } from './settings.js';

/** gRPC uses up its whole timeout even on a closed port, so only a server that is there gets the long one. */
const [FIRST_TRY_MS, SLOW_SERVER_MS] = [3000, 30_000];
const DEFAULT_PORT = 7233;

export async function connectTo({ address, connection }: TemporalSettings): Promise<Connection> {
  const within = (connectTimeout: number): Promise<Connection> => Connection.connect({ ...connection, connectTimeout });
  try {
    return await within(FIRST_TRY_MS).catch(async (error: unknown) => {
      if (await isListening(address).catch(() => false)) return within(SLOW_SERVER_MS);
      throw error;
    });
  } catch (error) {
    throw unreachable(address, error);
  }
}

async function isListening(address: string): Promise<true> {
  const { hostname, port } = new URL(`tcp://${address}`);
  const socket = createConnection(Number(port || DEFAULT_PORT), hostname.replace(/^\[|\]$/g, ''));
  await once(socket, 'connect', { signal: AbortSignal.timeout(FIRST_TRY_MS) }).finally(() => socket.destroy());
  return true;
}

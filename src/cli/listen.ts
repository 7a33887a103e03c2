import { once } from 'node:events';
import type { Server } from 'node:http';
import { InvalidInput, messageOf } from '../protocol/problems.js';

export interface ListenAddress {
  /** Empty for every interface. */
  host: string;
  port: number;
}

export function parseAddress(flag: string, address: string): ListenAddress {
  const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  if (!port || Number(port) > 65_535)
    throw new InvalidInput([{ message: `${flag} takes HOST:PORT, and "${address}" is not that` }]);
  return { host, port: Number(port) };
}

export async function listen(server: Server, { host, port }: ListenAddress, purpose: string): Promise<void> {
  await once(server.listen(port, host || undefined), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot serve ${purpose}: ${messageOf(error)}`);
  });
}

import { randomInt } from 'node:crypto';
import getPort, { portNumbers } from 'get-port';
import { messageOf } from '../protocol/problems.js';

export const LOOPBACK = '127.0.0.1';

/** Below the ports that the kernel gives to outgoing connections, which could take ours during a restart. */
const [LOWEST, HIGHEST] = [12_000, 32_000];
const ATTEMPTS = 3;

/** The search starts at random, so that processes which start together choose different ports. */
export function freePort(): Promise<number> {
  return getPort({ host: LOOPBACK, port: portNumbers(randomInt(LOWEST, HIGHEST), HIGHEST) });
}

export function isPortClash(error: unknown): boolean {
  return messageOf(error).includes('address already in use');
}

/** Starts a server again if another process took one of its ports before the server could bind it. */
export async function despitePortClashes<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === ATTEMPTS || !isPortClash(error)) throw error;
    }
  }
}

import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { messageOf } from '../protocol/problems.js';

export const LOOPBACK = '127.0.0.1';

/** Below the ports that the kernel gives to outgoing connections, which could take ours during a restart. */
const [LOWEST, HIGHEST] = [12_000, 32_000];
const ATTEMPTS = 3;

export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(LOWEST, HIGHEST);
    if (await isFree(port)) return port;
  }
}

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const server = createServer();
    server.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
    );
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/** Starts a server again if another process took one of its ports between our look and its bind. */
export async function despitePortClashes<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === ATTEMPTS || !messageOf(error).includes('address already in use')) throw error;
    }
  }
}

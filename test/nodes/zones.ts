import { setTimeout as sleep } from 'node:timers/promises';
import { ask } from './quorum.js';

/** A server that is only slow to answer does not count. */
const isUnloaded = (server) =>
  ask(server, '/state').then(
    ({ hasCaughtUp }) => !hasCaughtUp,
    (error) => error.cause?.code === 'ECONNREFUSED',
  );

/** Until stopped, asks a server of each zone whether it is down, loading its copysets or behind. */
export function watchZones(servers) {
  const seen = { restarted: new Set(), mostUnloaded: 0 };
  let watching = true;
  const watcher = (async () => {
    for (let before = []; watching; await sleep(100)) {
      const answers = await Promise.all(servers.map(isUnloaded));
      const now = servers.filter((_, index) => answers[index]);
      for (const server of now) seen.restarted.add(server);
      // The answers of one round come at different moments, so only two rounds in a row prove an overlap.
      seen.mostUnloaded = Math.max(seen.mostUnloaded, now.filter((server) => before.includes(server)).length);
      before = now;
    }
  })();
  return async function stop() {
    watching = false;
    await watcher;
    return { ...seen, restarted: [...seen.restarted].sort() };
  };
}

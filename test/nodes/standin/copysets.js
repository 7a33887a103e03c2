// A server's copysets, which come back after a restart as Curve's do: the port opens, they load, and then catch up.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { handleSigterm } from './checks.js';
import { call, serve } from './network.js';

const LOAD_MS = 4000;
const CATCH_UP_MS = 6000;
const LAST_INDEX = 5000;

export async function serveCopysets(address, folder) {
  const loaded = new Map();
  let hasCaughtUp = false;

  /** The first peer that has caught up leads. */
  async function leaderAmong(peers) {
    const states = await Promise.allSettled(peers.map((peer) => call(peer, '/state')));
    return peers.find((_, index) => states[index].value?.hasCaughtUp) ?? '0.0.0.0:0';
  }

  /** In the format of braft's status page. */
  async function describe([id, peers]) {
    const leader = await leaderAmong(peers);
    const index = hasCaughtUp ? LAST_INDEX : 0;
    const role = leader === address ? ['state: LEADER'] : ['state: FOLLOWER', `leader: ${leader}:0`];
    const indexes = `known_applied_index: ${index}\nlast_committed_index: ${index}`;
    return [`[${id}]`, `peer_id: ${address}:0`, ...role, indexes, 'snapshot_status: IDLE', '', ''].join('\r\n');
  }

  mkdirSync(folder, { recursive: true });
  await serve(address, {
    '/state': () => ({ hasCaughtUp, copysets: loaded.size }),
    '/create-copyset'({ id, peers }) {
      mkdirSync(join(folder, id), { recursive: true });
      writeFileSync(join(folder, id, 'peers'), peers.join());
      loaded.set(id, peers);
    },
    async '/raft_stat'(_, only) {
      return (await Promise.all([...loaded].filter(([id]) => !only || id === only).map(describe))).join('');
    },
  });

  const stored = readdirSync(folder);
  for (const id of stored) {
    await sleep(LOAD_MS / stored.length);
    loaded.set(id, readFileSync(join(folder, id, 'peers'), 'utf8').split(','));
  }
  if (stored.length > 0) await sleep(CATCH_UP_MS);
  hasCaughtUp = true;
  handleSigterm();
}

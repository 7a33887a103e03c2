import { setTimeout as sleep } from 'node:timers/promises';

const encode = (text) => Buffer.from(text).toString('base64');

export async function ask(address, path, body = {}) {
  const options = { method: 'POST', body: JSON.stringify(body), signal: AbortSignal.timeout(2000) };
  const response = await fetch(`http://${address}${path}`, options);
  if (!response.ok) throw new Error(`${address} answered ${path} with ${await response.text()}`);
  return response.json();
}

/** The values under a prefix, by key. Such a read is answered only by a member of a quorum. */
export async function read(member, prefix) {
  const { kvs = [] } = await ask(member, '/v3/kv/range', { key: encode(prefix), range_end: encode(`${prefix}~`) });
  return Object.fromEntries(kvs.map(({ key, value }) => [atob(key), JSON.parse(atob(value))]));
}

/**
 * Writes through every member until stopped. A member is away from the moment it refuses a connection
 * until it next commits a write.
 */
export function watchQuorum(members) {
  const away = new Set();
  const seen = { departures: [], mostAway: 0, acknowledged: {} };
  let watching = true;
  const writers = members.map(async (member) => {
    for (let value = 0; watching; value++, await sleep(50)) {
      const key = `watch/${member}/${value}`;
      try {
        await ask(member, '/v3/kv/put', { key: encode(key), value: encode(`${value}`) });
        seen.acknowledged[key] = value;
        away.delete(member);
      } catch (error) {
        if (error.cause?.code !== 'ECONNREFUSED' || away.has(member)) continue;
        seen.departures.push(member);
        seen.mostAway = Math.max(seen.mostAway, away.add(member).size);
      }
    }
  });
  return async function stop() {
    watching = false;
    await Promise.all(writers);
    return seen;
  };
}

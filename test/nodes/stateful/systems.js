// Clients of the systems in examples/etcd and examples/valkey. Each call is to one member, by its address.

import { createConnection } from 'node:net';
import { text } from 'node:stream/consumers';

const encode = (plain) => Buffer.from(plain).toString('base64');

async function askEtcd(address, path, body, signal) {
  const response = await fetch(`http://${address}:2379/v3/${path}`, {
    method: 'POST',
    body: JSON.stringify(body),
    signal,
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Gives the lines of the reply, without those that only say how long the next is. */
async function askValkey(host, command, signal) {
  const socket = createConnection({ host, port: 6379, signal });
  socket.write(`${command}\r\nQUIT\r\n`);
  const lines = (await text(socket)).split('\r\n').slice(0, -2);
  if (lines.length === 0 || lines[0].startsWith('-')) throw new Error(lines[0] ?? 'no reply');
  return lines.filter((line) => !/^[$*]/.test(line));
}

export const SYSTEMS = {
  etcd: {
    write: (address, key, signal) => askEtcd(address, 'kv/put', { key: encode(`load/${key}`) }, signal),
    async read(address, signal) {
      const { kvs = [] } = await askEtcd(
        address,
        'kv/range',
        { key: encode('load/'), range_end: encode('load0') },
        signal,
      );
      return kvs.map(({ key }) => atob(key).slice('load/'.length));
    },
    async leads(address, signal) {
      const { header, leader } = await askEtcd(address, 'maintenance/status', {}, signal);
      return header.member_id === leader;
    },
    size: async (address) => (await askEtcd(address, 'cluster/member/list', {})).members.length,
  },
  valkey: {
    write: (address, key, signal) => askValkey(address, `SADD load ${key}`, signal),
    read: (address, signal) => askValkey(address, 'SMEMBERS load', signal),
    leads: async (address, signal) => (await askValkey(address, 'ROLE', signal))[0] === 'master',
    size: async (address) => 1 + Number(/connected_slaves:(\d+)/.exec(await askValkey(address, 'INFO replication'))[1]),
  },
};

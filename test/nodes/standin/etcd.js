import { setTimeout as sleep } from 'node:timers/promises';
import { callAny, serve } from './network.js';

const LEASE_SECONDS = 5;

const encode = (text) => Buffer.from(text).toString('base64');

/** A client of etcd's JSON gateway. */
export class Etcd {
  constructor(addresses) {
    this.call = (path, body) => callAny(addresses, `/v3/${path}`, body);
  }

  async get(key) {
    const { kvs } = await this.call('kv/range', { key: encode(key) });
    return kvs && JSON.parse(Buffer.from(kvs[0].value, 'base64'));
  }

  put(key, value) {
    return this.call('kv/put', { key: encode(key), value: encode(JSON.stringify(value)) });
  }

  /** Lets another member lead without waiting for the lease to end, and leaves a note of that for the tests. */
  async resign(role, address) {
    this.hasResigned = true;
    await this.put(`resigned/${role}`, address);
    await this.call('kv/deleterange', { key: encode(`${role}/leader`) });
  }

  /** As in Curve, only the elected member opens its service port, once it has done the rest of its start. */
  async serveWhileLeader(role, address, { routes, onElected }) {
    const key = encode(`${role}/leader`);
    const value = encode(JSON.stringify(address));
    let server;
    for (; !this.hasResigned; await sleep(500)) {
      const leader = await this.get(`${role}/leader`);
      if (leader === undefined || leader === address) {
        const { ID: lease } = await this.call('lease/grant', { TTL: LEASE_SECONDS });
        const unchanged = leader ? { key, target: 'VALUE', value } : { key, target: 'CREATE', create_revision: 0 };
        const claim = { compare: [unchanged], success: [{ request_put: { key, value, lease } }] };
        if ((await this.call('kv/txn', claim)).succeeded && !server) {
          await onElected();
          server = await serve(address, routes);
        }
      } else {
        server?.close();
        server = undefined;
      }
      this.isServing = server !== undefined;
    }
  }
}

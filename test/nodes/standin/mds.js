#!/bin/node
import { addressesIn, announceIn, flags, handleSigterm, program, settingsIn } from './checks.js';
import { Etcd } from './etcd.js';
import { call, Refusal, serve } from './network.js';

const COPYSETS = ['4294967297', '4294967298'];
const ANSWER_MS = 3000;

const block = program === 'curvebs-mds';
const setting = settingsIn(flags('confPath').confPath);
const [address] = addressesIn(setting('mds.listen.addr'));
const etcd = new Etcd(addressesIn(setting(block ? 'mds.etcd.endpoint' : 'etcd.endpoint')));
announceIn(setting('mds.common.logDir'));

async function topology() {
  const stored = await etcd.get('topology');
  if (!stored) throw new Refusal('there is no physical pool');
  return stored;
}

/** Each server, with its `state` if it answers. */
async function servers() {
  const describe = async ({ name }) => {
    const address = await etcd.get(`servers/${name}`);
    return { name, address, state: address && (await call(address, '/state', {}, ANSWER_MS).catch(() => undefined)) };
  };
  return Promise.all((await topology()).servers.map(describe));
}

const onlineServers = async () => (await servers()).filter(({ state }) => state);

async function replicaHolders() {
  const names = (await etcd.get('logical-pool')) ?? [];
  return (await servers()).filter(({ name }) => names.includes(name));
}

const routes = {
  async '/topology'(wanted) {
    const zones = new Set(wanted.servers.map(({ zone }) => zone)).size;
    const [{ zonenum }] = wanted[block ? 'logicalpools' : 'pools'];
    if (zones < zonenum) throw new Refusal(`the pool needs ${zonenum} zones, and has ${zones}`);
    await etcd.put('topology', wanted);
  },
  async '/register'({ ip, port }) {
    const { servers } = await topology();
    const server = servers.find((each) => each.internalip === ip && [0, port].includes(each.internalport));
    if (!server) throw new Refusal(`${ip}:${port} is not in the topology`);
    await etcd.put(`servers/${server.name}`, `${ip}:${port}`);
  },
  '/status': async () => ({ total: (await topology()).servers.length, online: (await onlineServers()).length }),
  // Copysets are placed once, among the servers that are online.
  async '/logical-pool'() {
    if (await etcd.get('logical-pool')) return;
    const online = await onlineServers();
    const peers = online.map(({ address }) => address);
    for (const id of COPYSETS) await Promise.all(peers.map((peer) => call(peer, '/create-copyset', { id, peers })));
    await etcd.put(
      'logical-pool',
      online.map(({ name }) => name),
    );
  },
  async '/copysets'() {
    const [all, holders] = await Promise.all([servers(), replicaHolders()]);
    const total = holders.length > 0 ? COPYSETS.length : 0;
    return {
      total,
      unhealthy: holders.every(({ state }) => state?.hasCaughtUp) ? 0 : total,
      silent: all.filter(({ address, state }) => address && !state).map(({ address }) => address),
      empty: all.filter(({ state }) => state?.copysets === 0).length,
    };
  },
  async '/TopologyService'({ copysetId }) {
    const csLocs = (await replicaHolders()).map(({ address }, index) => {
      const [ip, port] = [address.split(':')[0], Number(address.split(':')[1])];
      return block
        ? { chunkServerID: index + 1, hostIp: ip, port }
        : { metaServerID: index + 1, internalIp: ip, internalport: port };
    });
    return { statusCode: 0, csInfo: copysetId.map((id) => ({ copysetId: id, csLocs })) };
  },
  async '/volumes'() {
    if (!(await etcd.get('logical-pool'))) throw new Refusal('there is no logical pool');
  },
};

const dummyPort = setting(block ? 'mds.dummy.listen.port' : 'mds.dummy.port');
await serve(`0.0.0.0:${dummyPort}`, {
  '/': () => ({ release: setting('mds.release', 'v1') }),
  '/vars': (_, name) => `${name} : "${etcd.isServing ? 'leader' : 'follower'}"\r\n`,
});
await etcd.serveWhileLeader('mds', address, {
  routes,
  onElected: () => handleSigterm(() => etcd.resign('mds', address)),
});

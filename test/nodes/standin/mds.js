#!/bin/node
import { addressesIn, announceIn, flags, handleSigterm, program, settingsIn } from './checks.js';
import { Etcd } from './etcd.js';
import { call, Refusal, serve } from './network.js';

const COPYSETS = ['4294967297', '4294967298'];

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

async function onlineServers() {
  const checks = (await topology()).servers.map(async ({ name }) => {
    await call(await etcd.get(`servers/${name}`), '/');
    return name;
  });
  return (await Promise.allSettled(checks)).flatMap(({ value }) => value ?? []);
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
    const servers = await onlineServers();
    const peers = await Promise.all(servers.map((name) => etcd.get(`servers/${name}`)));
    for (const id of COPYSETS) await Promise.all(peers.map((peer) => call(peer, '/create-copyset', { id, peers })));
    await etcd.put('logical-pool', servers);
  },
  async '/volumes'() {
    if (!(await etcd.get('logical-pool'))) throw new Refusal('there is no logical pool');
  },
};

const dummyPort = setting(block ? 'mds.dummy.listen.port' : 'mds.dummy.port');
await serve(`0.0.0.0:${dummyPort}`, { '/': () => ({ release: setting('mds.release', 'v1') }) });
await etcd.serveWhileLeader('mds', address, {
  routes,
  onElected: () => handleSigterm(() => etcd.resign('mds', address)),
});

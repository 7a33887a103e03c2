#!/bin/node
import { addressesIn, demand, settingsIn } from './checks.js';
import { call, callAny } from './network.js';

const mds = addressesIn(settingsIn('/etc/curve/tools.conf')('mdsAddr'));

const COMMANDS = {
  /** It succeeds however many are offline, but fails for as long as there is no logical pool. */
  async 'chunkserver-status'() {
    const { total, online } = await callAny(mds, '/status', {}, 1);
    console.log(`chunkserver: total num = ${total}, online = ${online}, offline = ${total - online}`);
    await callAny(mds, '/volumes', {}, 1);
  },

  /** It fails if any peer is down, and on a server that is empty. */
  async 'check-chunkserver'() {
    const { copysets } = await call(process.argv[3].replace('-chunkserverAddr=', ''), '/state');
    const unhealthy = copysets && (await callAny(mds, '/copysets', {}, 1)).unhealthy;
    const isHealthy = copysets > 0 && unhealthy === 0;
    if (copysets === 0) console.log('Some copysets not found on chunkserver, may be tranfered');
    console.log(`ChunkServer is ${isHealthy ? '' : 'not '}healthy!`);
    console.log(
      `total copysets: ${copysets}, unhealthy copysets: ${unhealthy}, unhealthy_ratio: ${(100 * unhealthy) / (copysets || 1)}%`,
    );
    process.exitCode = isHealthy ? 0 : 255;
  },
  'rapid-leader-schedule': () => console.log('RapidLeaderSchedule success'),
  'check-operator': () => console.log('Operator num is 0'),
  /** It also fails if a server is merely empty. */
  async 'copysets-status'() {
    const { total, unhealthy, silent, empty } = await callAny(mds, '/copysets', {}, 1);
    const isHealthy = unhealthy + silent.length + empty === 0;
    for (let left = empty; left > 0; left--) console.log('Some copysets not found on chunkserver, may be tranfered');
    console.log(isHealthy ? 'Copysets are healthy!' : 'Copysets not healthy!');
    console.log(
      `total copysets: ${total}, unhealthy copysets: ${unhealthy}, unhealthy_ratio: ${(100 * unhealthy) / (total || 1)}%`,
    );
    if (silent.length > 0 && process.argv.includes('-detail'))
      console.log(`service-exception chunkservers (total: ${silent.length}): {${silent.join(', ')}, }`);
    process.exitCode = isHealthy ? 0 : 255;
  },
};

demand(process.argv[2] in COMMANDS, `usage: curve_ops_tool ${Object.keys(COMMANDS).join('|')}`);
await COMMANDS[process.argv[2]]();

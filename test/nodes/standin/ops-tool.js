#!/bin/node
import { addressesIn, demand, settingsIn } from './checks.js';
import { callAny } from './network.js';

demand(process.argv.slice(2).join(' ') === 'chunkserver-status', 'usage: curve_ops_tool chunkserver-status');
const mds = addressesIn(settingsIn('/etc/curve/tools.conf')('mdsAddr'));
const { total, online } = await callAny(mds, '/status', {}, 1);
console.log(`chunkserver: total num = ${total}, online = ${online}, offline = ${total - online}`);
// Curve's own tool also fails for as long as there is no logical pool.
await callAny(mds, '/volumes', {}, 1);

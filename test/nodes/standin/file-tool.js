#!/bin/node
import { addressesIn, demand, renderedText, settingsIn } from './checks.js';
import { callAny } from './network.js';

const setting = settingsIn('/etc/curvefs/tools.conf');
const mds = addressesIn(setting('mdsAddr'));

const COMMANDS = {
  'create-topology': () => callAny(mds, '/topology', JSON.parse(renderedText(setting('topoFilePath')))),
  'status-copyset': async () =>
    demand((await callAny(mds, '/copysets', {}, 1)).unhealthy === 0, 'copysets is unhealthy.'),
};

demand(
  process.argv.length === 3 && process.argv[2] in COMMANDS,
  `usage: curvefs_tool ${Object.keys(COMMANDS).join('|')}`,
);
await COMMANDS[process.argv[2]]();

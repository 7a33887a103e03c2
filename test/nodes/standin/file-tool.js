#!/bin/node
import { addressesIn, demand, renderedText, settingsIn } from './checks.js';
import { callAny } from './network.js';

demand(process.argv.slice(2).join(' ') === 'create-topology', 'usage: curvefs_tool create-topology');
const setting = settingsIn('/etc/curvefs/tools.conf');
await callAny(addressesIn(setting('mdsAddr')), '/topology', JSON.parse(renderedText(setting('topoFilePath'))));

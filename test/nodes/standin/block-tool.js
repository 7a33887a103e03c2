#!/bin/node
import { addressesIn, demand, flags, renderedText, settingsIn } from './checks.js';
import { callAny } from './network.js';

const ROUTES = { create_physicalpool: '/topology', create_logicalpool: '/logical-pool' };

const { op, cluster_map: topology } = flags('op', 'cluster_map');
demand(op in ROUTES, `unknown op ${op}`);
const mds = addressesIn(settingsIn('/etc/curve/tools.conf')('mdsAddr'));
await callAny(mds, ROUTES[op], JSON.parse(renderedText(topology)));

#!/bin/node
import { mkdirSync } from 'node:fs';
import { addressesIn, announceIn, flags, settingsIn } from './checks.js';
import { callAny, serve } from './network.js';

const setting = settingsIn(flags('confPath').confPath);
const [ip, port] = [setting('global.ip'), Number(setting('global.port'))];
addressesIn(`${setting('global.external_ip')}:${setting('global.external_port')}`);
mkdirSync(setting('copyset.data_uri').replace('local://', ''), { recursive: true });
announceIn(setting('metaserver.common.logDir'));

await callAny(addressesIn(setting('mds.listen.addr')), '/register', { ip, port });
await serve(`${ip}:${port}`);

#!/bin/node
import { addressesIn, announceIn, flags, settingsIn } from './checks.js';
import { serveCopysets } from './copysets.js';
import { callAny } from './network.js';

const setting = settingsIn(flags('confPath').confPath);
const [ip, port] = [setting('global.ip'), Number(setting('global.port'))];
addressesIn(`${setting('global.external_ip')}:${setting('global.external_port')}`);
announceIn(setting('metaserver.common.logDir'));

await callAny(addressesIn(setting('mds.listen.addr')), '/register', { ip, port });
await serveCopysets(`${ip}:${port}`, setting('copyset.data_uri').replace('local://', ''));

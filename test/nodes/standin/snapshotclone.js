#!/bin/node
import { addressesIn, announceIn, flags, settingsIn } from './checks.js';
import { Etcd } from './etcd.js';
import { callAny, serve } from './network.js';

const setting = settingsIn(flags('conf').conf);
const [address] = addressesIn(setting('server.address'));
const etcd = new Etcd(addressesIn(setting('etcd.endpoint')));
['s3.ak', 's3.sk', 's3.nos_address', 's3.snapshot_bucket_name'].forEach((key) =>
  settingsIn(setting('s3.config_path'))(key),
);
announceIn(setting('log.dir'));

await callAny(addressesIn(settingsIn(setting('client.config_path'))('mds.listen.addr')), '/volumes');
await serve(`0.0.0.0:${setting('server.dummy.listen.port')}`);
await etcd.serveWhileLeader('snapshotclone', address);

#!/bin/node
import { addressesIn, announceIn, flags, handleSigterm, settingsIn } from './checks.js';
import { Etcd } from './etcd.js';
import { callAny, serve } from './network.js';

const S3_ATTEMPTS = 12;

const setting = settingsIn(flags('conf').conf);
const [address] = addressesIn(setting('server.address'));
const etcd = new Etcd(addressesIn(setting('etcd.endpoint')));
announceIn(setting('log.dir'));

// As in Curve, only the leader tries mds and S3, and dies if it cannot reach the bucket.
async function onElected() {
  await callAny(addressesIn(settingsIn(setting('client.config_path'))('mds.listen.addr')), '/volumes');
  const s3 = settingsIn(setting('s3.config_path'));
  const keys = { ak: s3('s3.ak'), sk: s3('s3.sk') };
  await callAny([s3('s3.nos_address')], `/${s3('s3.snapshot_bucket_name')}`, keys, S3_ATTEMPTS);
  handleSigterm();
}

await serve(`0.0.0.0:${setting('server.dummy.listen.port')}`);
await etcd.serveWhileLeader('snapshotclone', address, { onElected });

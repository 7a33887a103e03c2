#!/bin/node
import { existsSync, statSync, writeFileSync } from 'node:fs';
import { addressesIn, announceIn, demand, flags, settingsIn } from './checks.js';
import { serveCopysets } from './copysets.js';
import { callAny } from './network.js';

const PATHS = [
  ...['chunkFilePoolDir', 'chunkFilePoolMetaPath', 'walFilePoolDir', 'walFilePoolMetaPath', 'chunkServerStoreUri'],
  ...['chunkServerMetaUri', 'copySetUri', 'recycleUri', 'raftLogUri', 'raftSnapshotUri'],
];
const TUNING = [
  ...['raft_sync', 'raft_sync_meta', 'raft_sync_segments', 'raft_use_fsync_rather_than_fdatasync'],
  ...['raft_max_segment_size', 'raft_max_install_snapshot_tasks_num', 'bthread_concurrency'],
  ...['graceful_quit_on_sigterm', 'enableExternalServer'],
];

const given = flags('conf', 'chunkServerIp', 'chunkServerExternalIp', 'chunkServerPort', ...PATHS, ...TUNING);
const pathOf = (flag) => given[flag].replace(/^\w+:\/\//, '');
const { chunkServerIp: ip, chunkServerPort: port, chunkFilePoolDir: data } = given;
for (const flag of PATHS) demand(pathOf(flag).startsWith(data), `${flag} is outside ${data}`);
demand(statSync(data).dev !== statSync('/').dev, `nothing is mounted at ${data}`);

const setting = settingsIn(given.conf);
demand(setting('global.ip') === ip && setting('global.port') === port, 'the flags and the file give two addresses');
if (setting('chunkfilepool.enable_get_chunk_from_pool') === 'true') {
  demand(existsSync(given.chunkFilePoolMetaPath), 'the device has no pool');
}
addressesIn(settingsIn(setting('curve.config_path'))('mds.listen.addr'));
settingsIn(setting('s3.config_path'));
announceIn(setting('chunkserver.common.logDir'));

await callAny(addressesIn(setting('mds.listen.addr')), '/register', { ip, port: Number(port) });
writeFileSync(pathOf('chunkServerMetaUri'), `${ip}:${port}\n`);
await serveCopysets(`${ip}:${port}`, pathOf('copySetUri'));

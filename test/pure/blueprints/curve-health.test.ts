import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, expect, test } from '@jest/globals';
import { HEALTH } from '../../../src/blueprints/curve/health-script.js';
import { folderOf } from '../input/support.js';

const servers = [];
afterAll(() => servers.forEach((server) => server.close()));

/** The port of a daemon that gives this answer to everything, or with none, drops each connection. */
async function portOf(answer) {
  const server = createServer((_, response) => (answer ? response.end(answer) : response.destroy()));
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

const [QUORUM, LEADER, FOLLOWER] = ['{"health":"true"}', 'mds_status : "leader"', 'mds_status : "follower"'];
const EMPTY = 'Some copysets not found on chunkserver, may be tranfered';
const totals = (unhealthy) => `total copysets: 60, unhealthy copysets: ${unhealthy}, unhealthy_ratio: 0%`;

/** Runs the script with the image's paths in a folder. The tool prints `report`, and fails unless that calls all healthy. */
async function healthOf({ etcd = [QUORUM], mds = [LEADER, FOLLOWER], report = ['Copysets are healthy!', totals(0)] }) {
  const [etcdPorts, dummyPorts] = await Promise.all([etcd, mds].map((answers) => Promise.all(answers.map(portOf))));
  const settings = [
    `etcdAddr=${etcdPorts.map((port) => `127.0.0.1:${port}`)}`,
    `mdsAddr=${mds.map(() => '127.0.0.1:1')}  # a comment`,
    `mdsDummyPort=${dummyPorts}`,
  ];
  const tool = `#!/bin/sh\ncat <<'END'\n${report.join('\n')}\nEND\nexit ${report.includes('Copysets are healthy!') ? 0 : 255}`;
  const root = folderOf({ 'etc/curve/tools.conf': settings.join('\n'), 'curvebs/tools/sbin/curve_ops_tool': tool });
  chmodSync(`${root}/curvebs/tools/sbin/curve_ops_tool`, 0o755);
  const script = HEALTH.replace(/\/(etc|curvebs)\//g, `${root}$&`);
  return new Promise((resolve) =>
    execFile('bash', ['-c', script], (error, stdout) => resolve([error?.code ?? 0, stdout])),
  );
}

test.each([
  ['all is well', {}, 0, /^Copysets: 60 of 60 are healthy.\nCurve is healthy.\n$/],
  [
    'two chunkservers are only empty',
    { report: [EMPTY, EMPTY, totals(0)] },
    0,
    /hold no copyset: 2.\nCurve is healthy/,
  ],
  [
    'an etcd member has no quorum',
    { etcd: [QUORUM, '{"health":"false"}'] },
    1,
    /etcd at 127.0.0.1:\d+ does not answer, or/,
  ],
  ['an mds is silent', { mds: [LEADER, undefined] }, 1, /The mds at 127.0.0.1:\d+ does not answer/],
  ['no mds leads', { mds: [FOLLOWER, FOLLOWER] }, 1, /mds has 0 leaders/],
  [
    'copysets are unhealthy beside an empty server',
    { report: [EMPTY, totals(11), 'unhealthy copysets statistic: {minority peer not online: 11}'] },
    1,
    /49 of 60 are healthy.\n.*minority peer not online: 11/,
  ],
  [
    'an empty server is silent',
    { report: [EMPTY, totals(0), 'service-exception chunkservers (total: 1): {10.0.0.1:8203, }'] },
    1,
    /10.0.0.1:8203/,
  ],
  [
    'mds knows copysets that no server has',
    { report: [EMPTY, 'CheckCopysetNumWithMds fail!', totals(0)] },
    1,
    /WithMds fail!/,
  ],
  ['the tool fails for a reason that is new', { report: ['something else', totals(0)] }, 1, /something else/],
  ['the tool gives no totals', { report: ['Init CopysetCheck failed'] }, 1, /gave no answer: Init CopysetCheck failed/],
])('the health script, when %s', async (_, cluster, code, output) => {
  expect(await healthOf(cluster)).toEqual([code, expect.stringMatching(output)]);
});

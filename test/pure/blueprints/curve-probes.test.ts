import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, describe, expect, test } from '@jest/globals';
import { HAS_CAUGHT_UP, HAS_LEADER } from '../../../src/blueprints/curve/probe-scripts.js';

const scratch = mkdtempSync(join(tmpdir(), 'copysets-'));
const servers = [];
afterAll(() => {
  rmSync(scratch, { recursive: true });
  for (const server of servers) server.close();
});

/** Gives "started", or the script's complaint. */
const verdictOf = (script, ...args) =>
  new Promise((resolve) =>
    execFile('bash', ['-c', script, 'probe', ...args], (error, _, stderr) =>
      resolve(error ? stderr.trim() : 'started'),
    ),
  );

/** Serves braft's status page, whose lines end in two ways, for the copysets given by ID. */
async function serverWith(copysets) {
  const server = createServer(({ url }, response) => {
    const only = url.split('/')[2];
    const pages = Object.entries(copysets).map(([id, { state, leader, applied = 0, committed = applied, snapshot }]) =>
      only && only !== id
        ? ''
        : `[${id}]\r\npeer_id: ${address}:0\r\nstate: ${state}\r\n${leader ? `leader: ${leader}:0\r\n` : ''}` +
          `storage: [1, ${committed}]\nknown_applied_index: ${applied}\nlast_log_id: (index=${committed},term=2)\n` +
          `last_committed_index: ${committed}\r\nsnapshot_status: ${snapshot ?? 'IDLE'}\r\n\r\n`,
    );
    response.end(pages.join(''));
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${server.address().port}`;
  return address;
}

function folderWith(ids) {
  const folder = join(mkdtempSync(join(scratch, 'data-')), 'copysets');
  for (const id of ids) mkdirSync(join(folder, id), { recursive: true });
  return folder;
}

const LEADING = { state: 'LEADER', applied: 9000 };
const following = (leader, more) => ({ state: 'FOLLOWER', leader, applied: 9000, ...more });

test.each([
  ['has caught up', (leader) => following(leader), 'started'],
  ['is within the margin', (leader) => following(leader, { applied: 8000 }), 'started'],
  ['is led by the server itself', () => LEADING, 'started'],
  ['is not loaded', () => undefined, 'Copyset 12 is not loaded yet.'],
  ['has heard from no leader', () => following('0.0.0.0:0'), 'Copyset 12 has no leader.'],
  ['is in an election', () => ({ state: 'CANDIDATE' }), 'Copyset 12 has no leader.'],
  ['is behind', (leader) => following(leader, { applied: 7999 }), 'Copyset 12 is 1001 log entries behind its leader.'],
  [
    'leads with a log to apply',
    () => ({ ...LEADING, committed: 11000 }),
    'Copyset 12 is 2000 log entries behind its leader.',
  ],
  [
    'fetches a snapshot',
    (leader) => following(leader, { snapshot: 'DOWNLOADING' }),
    'Copyset 12 is installing a snapshot.',
  ],
])('a server whose second copyset %s', async (_, statusUnder, verdict) => {
  const leader = await serverWith({ 11: LEADING, 12: LEADING });
  const second = statusUnder(leader);
  const address = await serverWith({ 11: following(leader), ...(second && { 12: second }) });
  expect(await verdictOf(HAS_CAUGHT_UP, address, folderWith(['11', '12']))).toBe(verdict);
});

test('a leader that has stepped down proves nothing', async () => {
  const former = await serverWith({ 11: { state: 'CANDIDATE' } });
  const address = await serverWith({ 11: following(former) });
  expect(await verdictOf(HAS_CAUGHT_UP, address, folderWith(['11']))).toBe('Copyset 11 is changing its leader.');
});

/** Answers as mds does, with these members for copyset 12 of pool 1. */
async function mdsWith(members, [ipField, portField]) {
  const server = createServer(async (request, response) => {
    const isAsked =
      request.url === '/TopologyService/Members' &&
      JSON.stringify(await json(request)) === '{"pool":1,"copysetId":[12]}';
    const csLocs = members.map((each) => ({
      id: 1,
      [ipField]: each.split(':')[0],
      [portField]: Number(each.split(':')[1]),
    }));
    response.end(
      JSON.stringify(
        isAsked && members.length > 0 ? { statusCode: 0, csInfo: [{ copysetId: 12, csLocs }] } : { statusCode: -7 },
      ),
    );
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

describe.each([
  ['block', ['hostIp', 'port']],
  ['file', ['internalIp', 'internalport']],
])('in %s storage, a copyset with no leader', (_, fields) => {
  const id = String(2 ** 32 + 12);
  test.each([
    ['was moved to other servers', (own) => ['10.0.0.1:8200', `${own}0`, `1${own}`], 'started'],
    ["is still the server's", (own) => ['10.0.0.1:8200', own], `Copyset ${id} has no leader.`],
    ['is unknown to mds', () => [], `Copyset ${id} has no leader.`],
  ])('%s', async (_, membersBeside, verdict) => {
    const address = await serverWith({ [id]: following('0.0.0.0:0') });
    const mds = [await closedAddress(), await mdsWith(membersBeside(address), fields)];
    expect(await verdictOf(HAS_CAUGHT_UP, address, folderWith([id]), 'Members', 'pool', ...mds)).toBe(verdict);
  });
});

async function closedAddress() {
  const address = await serverWith({});
  await once(servers.pop().close(), 'close');
  return address;
}

test('a new server, which has no copysets, has started once its port is open', async () => {
  expect(await verdictOf(HAS_CAUGHT_UP, await serverWith({}), folderWith([]))).toBe('started');
  expect(await verdictOf(HAS_CAUGHT_UP, await closedAddress(), folderWith([]))).toMatch(/^curl: .*connect/i);
});

test('a member has started once any member serves', async () => {
  const [open, closed] = [(await serverWith({})).split(':'), (await closedAddress()).split(':')];
  expect(await verdictOf(HAS_LEADER, ...closed, ...open)).toBe('started');
  expect(await verdictOf(HAS_LEADER, ...closed, ...closed)).toMatch(/^No member has been elected/);
});

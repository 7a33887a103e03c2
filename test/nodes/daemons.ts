// What must hold of a block cluster, whether its daemons are Curve's own or the stand-ins.
import { readdirSync, readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { refOf } from '../../src/protocol/objects.js';
import { eventually, failureOf, kube, observe } from '../support/index.js';
import { deploy, execIn, falsework, POD } from './support.js';

export const daemonsOf = (namespace, labelSelector = 'curve_daemon_type') =>
  kube.list({ ...POD, namespace, labelSelector });

/** The command that docs/curve.md gives. */
export const health = (namespace) => execIn(namespace, 'mds=a', ['bash', '/probes/health.sh']);

const opsTool = (namespace, ...words) => execIn(namespace, 'mds=a', ['/curvebs/tools/sbin/curve_ops_tool', ...words]);
const isReady = ({ status }) => status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
const addressOf = ({ status, spec }, port = 0) => `${status.hostIP}:${spec.containers[0].ports[port].hostPort}`;

/** The lab has its own process IDs, so these are all of its own making. */
function processOf({ status, spec }) {
  const { containerID } = status.containerStatuses.find(({ name }) => name === spec.containers[0].name);
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8');
    } catch {
      return '';
    }
  };
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  // The daemon is the container's first process, and a probe may be another.
  return Math.min(...pids.filter((pid) => read(pid, 'cgroup').includes(containerID.split('//')[1])));
}

export async function openFileLimits(namespace) {
  const pods = await daemonsOf(namespace);
  expect(pods.length).toBeGreaterThanOrEqual(9);
  return pods.map((pod) => {
    const [, soft, hard] = /Max open files +(\d+) +(\d+)/.exec(readFileSync(`/proc/${processOf(pod)}/limits`, 'utf8'));
    return { soft, hard };
  });
}

/** The answers of a healthy cluster on which the blueprint's scripts rest. */
export async function answersLikeCurve(namespace) {
  const [servers, members] = await Promise.all(['chunkserver', 'mds'].map((role) => daemonsOf(namespace, role)));
  const page = async (address, path, options = {}) => {
    const response = await fetch(`http://${address}${path}`, {
      ...options,
      headers: { 'user-agent': 'curl/8', 'content-type': 'application/json' },
    });
    return `${response.status} ${(await response.text()).trim()}`;
  };
  expect(await page(addressOf(servers[0]), '/health')).toBe('200 OK');
  expect(await page(addressOf(servers[0]), '/no-such-page')).toMatch(/^404 /);
  const roles = await Promise.all(members.map((member) => page(addressOf(member, 1), '/vars/mds_status')));
  expect(roles.toSorted()).toEqual(['follower', 'follower', 'leader'].map((role) => `200 mds_status : "${role}"`));

  const leader = addressOf(members[roles.findIndex((role) => role.includes('leader'))]);
  const query = { method: 'POST', body: JSON.stringify({ logicalPoolId: 1, copysetId: [1] }) };
  expect(await page(leader, '/TopologyService/GetChunkServerListInCopySets', query)).toMatch(
    /^200 \{"statusCode":0,"csInfo":\[\{"copysetId":1,"csLocs":\[\{"chunkServerID":\d+,"hostIp":"[\d.]+","port":\d+[,}]/,
  );
  expect(await opsTool(namespace, 'chunkserver-status')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`online = ${servers.length},`),
  });
  expect(await opsTool(namespace, 'check-chunkserver', `-chunkserverAddr=${addressOf(servers[0])}`)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^ChunkServer is healthy!\ntotal copysets: [1-9]\d*, unhealthy copysets: 0,/),
  });
  expect(await opsTool(namespace, 'check-operator', '-opName=transfer_leader', '-leaderOpInterval=1')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Operator num is \d+/),
  });
  expect(await opsTool(namespace, 'copysets-status')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Copysets are healthy!\ntotal copysets: \d+, unhealthy copysets: 0,/),
  });
}

export async function expectReplacedCleanly(namespace, id) {
  const [old] = await daemonsOf(namespace, `chunkserver=${id}`);
  const observer = await observe(namespace, ['Pod']);
  await kube.delete(refOf(old));
  await eventually(async () => {
    const pods = await daemonsOf(namespace, `chunkserver=${id}`);
    expect(pods.map((pod) => pod.metadata.uid !== old.metadata.uid && isReady(pod))).toEqual([true]);
  });
  expect((await observer.events()).filter(({ type }) => type === 'ADDED')).toHaveLength(1);
}

/** Stops a chunkserver with SIGSTOP, and tries an upgrade. Returns a way to let the chunkserver go on. */
export async function expectRefusedWhileHung(namespace, id, upgrade) {
  const [pod] = await daemonsOf(namespace, `chunkserver=${id}`);
  const uids = async () => (await daemonsOf(namespace)).map(({ metadata }) => metadata.uid);
  const [before, pid] = [await uids(), processOf(pod)];
  process.kill(pid, 'SIGSTOP');

  const [{ message }, copysets, servers] = await Promise.all([
    failureOf(deploy(upgrade)),
    ...['copysets-status', 'chunkserver-status'].map((command) => opsTool(namespace, command)),
  ]);
  expect(message).toMatch(new RegExp(`Step health failed.*--skip-gates.*${addressOf(pod)}`, 's'));
  expect(await uids()).toEqual(before);
  expect(copysets).toMatchObject({
    code: 255,
    stdout: expect.stringMatching(/not healthy!\ntotal copysets: \d+, unhealthy copysets: [1-9]/),
  });
  expect(servers.code).toBe(0);
  await eventually(async () => expect(isReady(await kube.get(refOf(pod)))).toBe(false));
  return () => process.kill(pid, 'SIGCONT');
}

/** Stops a chunkserver of the last zone once the first zone restarts. The roll must halt, and go on once that server does. */
export async function expectHaltedWhileHung(namespace, id, change) {
  const [pod] = await daemonsOf(namespace, `chunkserver=${id}`);
  const servers = async () => (await daemonsOf(namespace, 'chunkserver')).map(({ metadata }) => metadata.uid);
  const [before, pid] = [await servers(), processOf(pod)];
  const replaced = async () => before.length - (await servers()).filter((uid) => before.includes(uid)).length;
  const changing = change();
  changing.catch(() => undefined);
  await eventually(async () => expect(await replaced()).toBeGreaterThan(0), 600_000);
  process.kill(pid, 'SIGSTOP');
  const status = () => falsework('status', 'block', '-n', namespace).catch(({ message }) => message);
  await eventually(async () =>
    expect(await status()).toContain(`no other member may stop while these are down: curve-chunkserver-${id}`),
  );
  expect(await replaced()).toBe(before.length / 3);
  process.kill(pid, 'SIGCONT');
  await changing;
  expect(await replaced()).toBe(before.length);
}

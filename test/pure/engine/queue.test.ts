import { afterEach, expect, jest, test } from '@jest/globals';
import { LockQueue } from '../../../src/engine/lock-queue.js';
import { ReleaseAccess } from '../../../src/engine/release-access.js';
import { ApiError } from '../../../src/kube/errors.js';
import { Kube } from '../../../src/kube/kube.js';
import { Queue } from '../../../src/release/queue.js';
import { MemoryWorld } from '../../model/memory-world.js';
import { planOf } from '../../model/operations.js';

afterEach(() => void jest.restoreAllMocks());

const GOAL = { options: { ifBusy: 'wait' } };
const runAt = (startedAt) => ({ runId: `run-${startedAt}`, workflowId: 'deploy', startedAt });
const OURS = runAt(5);

/** A free release with these runs in its queue. Time passes only while our run sleeps. */
async function behind(others, state, supersedes = false) {
  const world = new MemoryWorld();
  const access = new ReleaseAccess(world.kube, { release: { name: 'red', namespace: world.namespace } });
  for (const other of others) await access.queue.join({ ...runAt(other), supersedes });
  let now = 0;
  jest.spyOn(Date, 'now').mockImplementation(() => now);
  jest.spyOn(access, 'sleep').mockImplementation(async (ms) => void (now += ms));
  return {
    waiting: async () => (await access.queue.read()).flatMap((run) => (run.overtakenBy ? [] : run.startedAt)),
    async minutesWaited() {
      const queue = new LockQueue(access, OURS, async ({ runId }) => (runId === OURS.runId ? 'open' : state));
      now = 0;
      await queue.waitForLock(GOAL);
      await queue.goAhead();
      return Math.floor(now / 60_000);
    },
  };
}

test.each([
  [[1], 'open', 2, []],
  [[1], 'unknown', 2, []],
  [[2, 9, 1], 'open', 4, [9]],
  [[1], 'cleaning-up', 0, []],
  [[1], 'closed', 0, []],
  [[9], 'open', 0, [9]],
])(
  'runs %j that are %s, and never take the lock, hold another up for %d minutes',
  async (others, state, wait, left) => {
    const { minutesWaited, waiting } = await behind(others, state);
    expect([await minutesWaited(), await waiting()]).toEqual([wait, left]);
  },
);

test.each([
  [403, 'exceeded quota'],
  [500, 'failed calling webhook "policy.example"'],
])('a queue that cannot be written (%d) fails no run, and holds none up for ever', async (code, message) => {
  const { minutesWaited, waiting } = await behind([1], 'open');
  jest.spyOn(Kube.prototype, 'patch').mockRejectedValue(new ApiError(code, { message }));
  expect([await minutesWaited(), await waiting()]).toEqual([2, [1]]);
});

test('a repeat ends although it may not mark the run that it overtakes', async () => {
  const world = new MemoryWorld();
  const plan = planOf(world.namespace, { release: 'red', parts: [], version: '1' }, 1);
  await world.run('deploy', 'red', { plan });
  await new Queue(world.kube, { name: 'red', namespace: world.namespace }).join(runAt(0));
  const patch = jest.spyOn(Kube.prototype, 'patch').mockRejectedValue(new ApiError(403, { message: 'forbidden' }));
  expect(await world.run('deploy', 'red', { plan })).toMatchObject({ outcome: 'succeeded' });
  expect(patch.mock.calls.map(([{ name }]) => name)).toEqual(['falsework.red.queue']);
});

test('a run that has been overtaken holds up no other', async () => {
  const { minutesWaited } = await behind([1], 'open');
  expect([await minutesWaited(), await minutesWaited()]).toEqual([2, 0]);
});

test('a run that supersedes is ahead of one that waits, although it started later', async () => {
  expect(await (await behind([9], 'open', true)).minutesWaited()).toBe(2);
});

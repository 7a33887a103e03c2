import { afterEach, expect, jest, test } from '@jest/globals';
import { LockQueue } from '../../../src/engine/locking.js';
import { ReleaseAccess } from '../../../src/engine/release-access.js';
import { ApiError } from '../../../src/kube/errors.js';
import { Kube } from '../../../src/kube/kube.js';
import { MemoryWorld } from '../../model/memory-world.js';

afterEach(() => void jest.restoreAllMocks());

const GOAL = { options: { ifBusy: 'wait' } };
const runAt = (startedAt) => ({ runId: `run-${startedAt}`, workflowId: 'deploy', startedAt });
const OURS = runAt(5);

/** A free release with these runs in its queue. Time passes only while our run sleeps. */
async function behind(others, state) {
  const world = new MemoryWorld();
  const access = new ReleaseAccess(world.kube, { release: { name: 'red', namespace: world.namespace } });
  for (const other of others) await access.queue.join(runAt(other));
  let now = 0;
  jest.spyOn(Date, 'now').mockImplementation(() => now);
  jest.spyOn(access, 'sleep').mockImplementation(async (ms) => void (now += ms));
  const queue = new LockQueue(access, OURS, async ({ runId }) => (runId === OURS.runId ? 'open' : state));
  return {
    queued: async () => (await access.queue.read()).map(({ startedAt }) => startedAt),
    async minutesWaited() {
      await queue.waitForLock(GOAL);
      await queue.leave(GOAL);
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
    const { minutesWaited, queued } = await behind(others, state);
    expect([await minutesWaited(), await queued()]).toEqual([wait, left]);
  },
);

test.each([
  [403, 'exceeded quota'],
  [500, 'failed calling webhook "policy.example"'],
])('a queue that cannot be written (%d) fails no run, and holds none up for ever', async (code, message) => {
  const { minutesWaited, queued } = await behind([1], 'open');
  jest.spyOn(Kube.prototype, 'patch').mockRejectedValue(new ApiError(code, { message }));
  expect([await minutesWaited(), await queued()]).toEqual([2, [1]]);
});

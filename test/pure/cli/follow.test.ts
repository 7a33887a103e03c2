import { afterEach, expect, jest, test } from '@jest/globals';
import { followRollout } from '../../../src/cli/follow.js';
import { RolloutFailed } from '../../../src/rollouts/protocol.js';

const progress = { name: 'shop', waves: [], targets: [], warnings: [{ message: 'mind the gap' }] };

afterEach(() => jest.restoreAllMocks());

test.each([
  ['succeeds', () => Promise.resolve({ ...progress, phase: 'succeeded' })],
  ['fails', () => Promise.reject(new RolloutFailed({ ...progress, phase: 'failed' }))],
])('the warnings of a Rollout that %s before the first look are shown', async (_how, result) => {
  const write = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  await Promise.allSettled([followRollout({ info: { name: 'shop' }, result })]);
  expect(write.mock.calls).toEqual([[expect.stringContaining('warning: mind the gap')]]);
});

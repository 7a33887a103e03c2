import { expect, jest, test } from '@jest/globals';
import { ApiError } from '../../../src/kube/errors.js';
import { Kube } from '../../../src/kube/kube.js';
import { MemoryWorld } from '../../model/memory-world.js';
import { planOf } from '../../model/operations.js';

test.each([
  [403, 'leases is forbidden'],
  [500, 'failed calling webhook "policy.example"'],
])('a run whose Lease cannot be marked (%d) still deletes its helpers, and unlocks', async (code, message) => {
  const world = new MemoryWorld();
  const plan = planOf(world.namespace, { release: 'red', parts: [], version: '1', ending: 'cancelled' }, 1);
  const patch = jest.spyOn(Kube.prototype, 'patch');
  const atApproval = () => {
    patch.mockRejectedValue(new ApiError(code, { message }));
    return 'cancelled';
  };
  expect(await world.run('deploy', 'red', { plan, atApproval })).toMatchObject({ outcome: 'cancelled' });
  expect(patch.mock.calls.map(([{ kind }]) => kind)).toContain('Lease');
  patch.mockRestore();
  expect((await world.objects()).map(({ kind }) => kind)).toEqual(['Namespace']);
  expect(await world.history('red')).toMatchObject([{ outcome: 'cancelled' }]);
});

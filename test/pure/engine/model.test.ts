import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { sequences } from '../../model/operations.js';
import { play } from '../../model/play.js';
import { SimulatedWorld } from '../../model/simulated-world.js';

test('the invariants hold in a sample of the model, which reaches every outcome', async () => {
  const tally = {};
  const holds = fc.asyncProperty(sequences, async (each) => void (await play(new SimulatedWorld(), each, tally)));
  await fc.assert(holds, { seed: 1, numRuns: 400 });
  expect(Object.keys(tally)).toHaveLength(11);
});

import { expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { MemoryWorld } from '../../model/memory-world.js';
import { sequences } from '../../model/operations.js';
import { play } from '../../model/play.js';

/** A rollback to a revision that did not succeed is too rare for a sample to hold. */
const examples = ['failed', 'cancelled'].map((ending) => {
  const deploy = (more) => ({
    type: 'deploy',
    release: 'red',
    parts: ['config'],
    version: '1',
    alsoDelete: [],
    ...more,
  });
  const rollback = { type: 'rollback', release: 'red', back: 1, alsoDelete: [] };
  return [[deploy({ ending }), deploy({ ending: 'ok' }), rollback]];
});

jest.setTimeout(900_000);

test('the invariants hold in a sample of the model, which reaches every outcome', async () => {
  const tally = {};
  const holds = fc.asyncProperty(sequences, async (each) => void (await play(new MemoryWorld(), each, tally)));
  await fc.assert(holds, { seed: 1, numRuns: 150, examples });
  const outcomes = {
    deploy: ['cancelled', 'failed', 'refused', 'succeeded', 'superseded'],
    destroy: ['refused', 'succeeded'],
    rollback: ['cancelled', 'failed', 'refused', 'succeeded'],
  };
  expect(Object.keys(tally).sort()).toEqual(
    Object.entries(outcomes).flatMap(([verb, all]) => all.map((each) => `${verb} ${each}`)),
  );
});

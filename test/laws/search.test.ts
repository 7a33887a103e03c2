// Tries random Plans for LAWS_MINUTES (10), from LAWS_SEED (1), and shrinks a failure to the fewest features.
import { beforeAll, test } from '@jest/globals';
import fc from 'fast-check';
import { useOwnPrograms } from '../support/programs.js';
import { DOORS } from './doors.js';
import { checkLaws } from './laws.js';
import { shapes } from './plans.js';

const { LAWS_MINUTES = 10, LAWS_SEED = 1 } = process.env;

beforeAll(useOwnPrograms);

test('the laws hold for random Plans', async () => {
  const property = fc.asyncProperty(shapes, fc.constantFrom(...Object.keys(DOORS)), checkLaws);
  const endsAt = Date.now() + Number(LAWS_MINUTES) * 60_000;
  let seed = Number(LAWS_SEED);
  // One Plan at a time, so that the time limit never cuts a shrinking short.
  do await fc.assert(property, { seed: seed++, numRuns: 1, unbiased: true });
  while (Date.now() < endsAt);
  console.log(`The laws held for the seeds ${LAWS_SEED} to ${seed - 1}.`);
});

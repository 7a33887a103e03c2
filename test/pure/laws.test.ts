import { expect, test } from '@jest/globals';
import { ALL_PAIRS, coveringShapes, pairsIn } from '../laws/plans.js';

test('the Plans that the laws are checked on have every pair of features', () => {
  expect([...new Set(coveringShapes(1).flatMap(pairsIn))].sort()).toEqual(ALL_PAIRS.toSorted());
});

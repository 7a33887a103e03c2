import { beforeAll, test } from '@jest/globals';
import { DOORS } from '../../laws/doors.js';
import { checkLaws } from '../../laws/laws.js';
import { coveringShapes } from '../../laws/plans.js';
import { useOwnPrograms } from '../../support/programs.js';

beforeAll(useOwnPrograms);

const shapes = coveringShapes(Number(process.env.LAWS_SEED ?? 1));
const doors = Object.keys(DOORS).filter((door) => door !== 'operator');
/** The operator takes no secret parameter, and would have nothing to do but refuse one. */
const forOperator = shapes[0].map((features) => features.filter((name) => !['secrets', 'generated'].includes(name)));
const cases = Array.from({ length: Math.max(shapes.length, doors.length) }, (_, at) => [
  doors[at % doors.length],
  shapes[at % shapes.length],
]);

test.concurrent.each([...cases, ['operator', forOperator]])(
  'the laws hold through the door "%s" for %j',
  (door, shape) => checkLaws(shape, door),
  1_200_000,
);

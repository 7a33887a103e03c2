import { expect, test } from '@jest/globals';
import { withCrowds } from '../../../src/engine/decide/crowds.js';
import { batched } from '../../../src/engine/locking.js';

const stepOf = (name, needs = [], work = {}) => ({
  name,
  needs,
  work: { timeoutMs: 1, actions: [{ activity: 'wait' }], ...work },
});
const many = (count) => Array.from({ length: count }, (_, at) => stepOf(`s${at}`));
const crowded = (steps) => withCrowds(steps).flatMap(({ name, work }) => (work?.crowd === undefined ? [] : name));

test('a few steps form no crowd', () => {
  expect([crowded(many(25)).length, crowded(many(26)).length]).toEqual([0, 26]);
});

test.each([
  ['has other needs', [stepOf('odd', ['before']), { name: 'before', needs: [] }]],
  ['is needed by a step that the others are not', [stepOf('odd'), stepOf('after', ['odd'])]],
  ['asks for approval', [stepOf('odd', [], { approval: '' })]],
  ['has another timeout', [stepOf('odd', [], { timeoutMs: 2 })]],
  ['has checks too', [stepOf('odd', [], { actions: [{ activity: 'wait' }, { activity: 'check' }] })]],
  ['has phases', [{ ...stepOf('odd'), phases: [] }]],
  ['is unchanged', [{ name: 'odd', needs: [] }]],
])('a step that %s stays out of a crowd', (_why, others) => {
  expect(crowded([...many(30), ...others])).toEqual(many(30).map(({ name }) => name));
});

test('those who share a read of the lock get none that began before they asked', async () => {
  const ends = [];
  const read = batched(() => new Promise((resolve, reject) => ends.push({ resolve, reject })));
  const tick = () => new Promise(setImmediate);
  const early = [read(), read()];
  await tick();
  const late = [read(), read()];
  await tick();
  expect(ends).toHaveLength(1);
  ends[0].reject(new Error('reset'));
  for (const each of early) await expect(each).rejects.toThrow('reset');
  await tick();
  ends[1].resolve('newer');
  expect([await Promise.all(late), ends.length]).toEqual([['newer', 'newer'], 2]);
});

import { expect, test } from '@jest/globals';
import { decideUndo } from '../../../src/rollouts/worker/targets.js';
import { COMMANDS } from '../../../src/rollouts/workflow/commands.js';
import { detailsOf, progressOf } from '../../../src/rollouts/workflow/progress.js';
import {
  afterLook,
  failureIn,
  isToStop,
  nextLook,
  nextMove,
  opensGate,
  parallelismOf,
} from '../../../src/rollouts/workflow/rules.js';

const STATES = { '.': 'pending', '>': 'deploying', R: 'ready', F: 'failed', S: 'skipped' };
const [MINUTE, WEEK] = [60_000, 7 * 86_400_000];

/** Each wave is a letter for each of its targets, such as `RR>.`, alone or with its settings. */
function stateOf(waves, more = {}) {
  const given = waves.map((wave) => (typeof wave === 'string' ? [wave] : wave));
  return {
    name: 'shop',
    onFailure: 'rollback',
    isValidated: true,
    waves: given.map(([, settings], wave) => ({ name: `w${wave}`, maxFailures: 0, bakeMs: 0, ...settings })),
    targets: given.flatMap(([letters], wave) =>
      [...letters].map((letter, index) => ({
        name: `t${wave}${index}`,
        wave: `w${wave}`,
        release: { namespace: 'shop' },
        options: {},
        state: STATES[letter],
        mayHaveChanged: !'.S'.includes(letter),
      })),
    ),
    ...more,
  };
}

const [gated, baking] = [{ needsApproval: true }, { bakeMs: MINUTE }];
const undoing = { ending: { outcome: 'failed', undoes: true } };
const stopping = { ending: { outcome: 'failed', undoes: false } };
const moveIn = (state) => nextMove(state) && `${nextMove(state).kind} ${nextMove(state).wave.name}`;

test.each([
  [['..', '.'], {}, 'deploy w0'],
  [['R>', '.'], {}, 'deploy w0'],
  [['RS', '.'], {}, 'deploy w1'],
  [[['RR', baking], '.'], {}, 'bake w0'],
  [[['RR', { ...baking, isBaked: true }], '.'], {}, 'deploy w1'],
  [[['SS', baking], '.'], {}, 'deploy w1'],
  [['R', ['R', baking]], {}, 'bake w1'],
  [['R', ['.', gated]], {}, 'hold w1'],
  [['R', ['S', gated]], {}, undefined],
  [['R', ['.', { ...gated, approval: {} }]], { needsFreshLook: true }, 'confirm w1'],
  [[['.', { ...gated, approval: {} }]], { needsFreshLook: true }, 'deploy w0'],
  [['R.'], { isPaused: true }, 'hold w0'],
  [['R', 'R'], {}, undefined],
  [['R', 'RF', '.'], undoing, 'undo w1'],
  [['R', '.'], undoing, 'undo w0'],
  [['R', 'F'], { ...undoing, isPaused: true }, 'undo w1'],
  [['R', 'F'], stopping, undefined],
])('waves %j with %j: %s', (waves, more, move) => expect(moveIn(stateOf(waves, more))).toBe(move));

test('skipping the targets that a wave has changed does not end its bake', () => {
  const state = stateOf(['R', ['S', baking]]);
  state.targets[1].mayHaveChanged = true;
  expect(moveIn(state)).toBe('bake w1');
});

test.each([
  [['RF'], 'w0'],
  [[['RF', { maxFailures: 1 }]], undefined],
  [[['FF', { maxFailures: 1 }]], 'w0'],
  [['F', ['R', { maxFailures: 5 }]], 'w0'],
  [['RS'], undefined],
])('waves %j fail in %s', (waves, wave) => expect(/wave (\w+)/.exec(failureIn(stateOf(waves))?.cause)?.[1]).toBe(wave));

test.each([
  [{}, { state: 'deploying' }, false],
  [{}, { state: 'skipped' }, true],
  [undoing, { state: 'deploying' }, true],
  [stopping, { state: 'deploying' }, false],
  [undoing, { state: 'skipped', undo: {} }, false],
  [{ ending: { outcome: 'cancelled', undoes: false } }, { undo: {} }, true],
])('with %j, the work on %j stops: %s', (state, target, stops) => expect(isToStop(state, target)).toBe(stops));

/** Looks until the gate opens or the target fails. `found` is given the time, and `lateMs` delays every look. */
function bake(bakeMs, found, lateMs = 0) {
  const state = stateOf([['R', { bakeMs }]]);
  const [move, [target]] = [nextMove(state), state.targets];
  for (let looks = 1; ; looks++) {
    const { at, creditMs } = nextLook(state, move);
    const now = (state.lookedAt = at + lateMs);
    Object.assign(target, afterLook(target, found(now), { now, creditMs }));
    if (target.state === 'failed' || opensGate(state, move)) return { looks, now, reason: target.reason };
  }
}

const healthy = { state: 'healthy' };
const unready = { state: 'unready', reason: '0 of 1 ready', graceMs: MINUTE };

test.each([
  ['a healthy minute', [MINUTE, () => healthy], { looks: 11, now: MINUTE }],
  ['a healthy week', [WEEK, () => healthy], { looks: 20_161, now: WEEK }],
  ['a minute whose workers are away for an hour each time', [MINUTE, () => healthy, 60 * MINUTE], { looks: 11 }],
  ['a minute with a frequent check', [MINUTE, () => ({ ...healthy, everyMs: 1000 })], { looks: 61 }],
  ['a short unready spell', [MINUTE, (now) => (now > 0 && now <= 12_000 ? unready : healthy)], { now: 72_000 }],
  ['a doubt at the end', [MINUTE, (now) => (now === MINUTE ? { state: 'doubtful' } : healthy)], { now: 66_000 }],
  ['a lasting unready spell', [MINUTE, () => unready], { now: MINUTE, reason: 'unready for 1m: 0 of 1 ready' }],
  ['a lost cluster', [MINUTE, () => ({ unreachable: 'down' })], { reason: 'unreachable for 10m: down' }],
  ['a failure', [WEEK, () => ({ state: 'failed', reason: 'bad' })], { looks: 1, reason: 'bad' }],
])('the bake of %s', (_, args, expected) => expect(bake(...args)).toMatchObject(expected));

test.each([
  ['approve', 'w1', 'Approved wave w1.', 'confirm w1'],
  ['approve', undefined, 'Approved wave w1.', 'confirm w1'],
  ['approve', { step: 'w2', by: 'lee' }, 'Approved wave w2, in advance.', 'hold w1'],
  ['skip', 't10', 'Skipped t10.', 'hold w2'],
  ['resume', undefined, 'It is not paused.', 'hold w1'],
  ['undo', undefined, expect.stringContaining('Rolling back'), 'undo w0'],
])('%s %j', (command, given, reply, move) => {
  const state = stateOf(['R', ['.', gated], ['.', gated]]);
  expect([COMMANDS[command](state, given)(0), moveIn(state)]).toEqual([reply, move]);
});

test.each([
  ['approve', 'w0', {}, 'these ask: w1'],
  ['approve', { wav: 'w1' }, {}, 'this is no approval'],
  ['approve', 7, {}, 'this is no approval'],
  ['skip', 'nobody', {}, 'there are t00, t10'],
  ['pause', undefined, undoing, 'ending already'],
])('%s %j is refused', (command, given, more, message) => {
  expect(() => COMMANDS[command](stateOf(['R', ['.', gated]], more), given)).toThrow(message);
});

test("the run's page says how to approve, and of many targets lists those in trouble, as text", () => {
  const state = stateOf([
    ['R'.repeat(99) + 'F', { maxFailures: 1 }],
    ['.', gated],
  ]);
  state.targets[99].reason = 'a | [link](http://elsewhere.example)';
  expect(detailsOf(progressOf(state)).split('\n').slice(4)).toEqual([
    '| **`w0`** | **done**, 99 of 100 ready |  |',
    '| `t099` | failed | `a \\| [link](http://elsewhere.example)` |',
    '| **`w1`** | **approval**, 0 of 1 ready | `run: falsework approve rollout/shop w1` |',
  ]);
});

const revisions = (...all) =>
  all.map(([workflowId, outcome = 'succeeded', rollbackTo], index) => ({
    number: index + 1,
    outcome,
    rollbackTo,
    run: { workflowId },
  }));

test.each([
  [revisions(['old'], ['ours:deploy']), { from: 2, to: 1 }],
  [revisions(['old'], ['old', 'failed'], ['ours:deploy', 'failed']), { from: 3, to: 1 }],
  [revisions(['old']), { state: 'not-needed' }],
  [revisions(['ours:deploy']), { state: 'first-install' }],
  [revisions(['old', 'failed'], ['ours:deploy']), { state: 'first-install' }],
  [revisions(['old'], ['ours:deploy'], ['other', 'running']), { state: 'deployed-since', revision: 3 }],
  [
    revisions(['old'], ['ours:deploy', 'failed'], ['ours:deploy.rollback', 'succeeded', 1]),
    { state: 'rolled-back', to: 1 },
  ],
  [revisions(['old'], ['ours:deploy', 'failed'], ['ours:deploy.rollback', 'failed', 1]), { from: 3, to: 1 }],
])('the undo of history %#', (history, decision) => expect(decideUndo(history, 'ours:')).toMatchObject(decision));

test('no more than 100 targets of a wave are in flight', () => {
  expect([1, 100, 500].map((maxParallel) => parallelismOf({ maxParallel }))).toEqual([1, 100, 100]);
});

import { expect, test } from '@jest/globals';
import { parallelismOf } from '../../../src/rollouts/rules/state.js';
import { describeEnd } from '../../../src/rollouts/text.js';
import { decideUndo } from '../../../src/rollouts/worker/records.js';
import { World } from './world.js';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const gated = { approval: true };

/** Starts a Rollout of `v2`, and lets it go as far as it can at once. */
function begun(waves, { prepare, ...options } = {}) {
  const world = new World(waves, options);
  prepare?.(Object.fromEntries(world.sites), world);
  const rollout = world.start('v2');
  world.pass(0);
  return { world, rollout, sites: Object.fromEntries(world.sites) };
}

const statesOf = ({ progress }) => progress.targets.map(({ state, undo }) => undo?.state ?? state);

const healthy = { state: 'healthy' };
const unready = { state: 'unready', reason: '0 of 1 ready', graceMs: MINUTE };
test.each([
  ['a healthy minute', '1m', () => healthy, { looks: 11, took: MINUTE }],
  ['a healthy day', '1d', () => healthy, { looks: 2881, took: 24 * HOUR }],
  ['a minute with a frequent check', '1m', () => ({ ...healthy, everyMs: SECOND }), { looks: 61 }],
  ['a short unready spell', '1m', (at) => (at > 0 && at <= 11 * SECOND ? unready : healthy), { took: 71 * SECOND }],
  ['a doubt at the end', '1m', (at) => (at === MINUTE ? { state: 'doubtful' } : healthy), { took: 66 * SECOND }],
  ['a lasting unready spell', '1m', () => unready, { took: MINUTE, reason: 'unready for 1m: 0 of 1 ready' }],
  ['a failure', '7d', () => ({ state: 'failed', reason: 'bad' }), { looks: 1, reason: 'bad' }],
])('the bake of %s', (_, bake, health, expected) => {
  const prepare = ({ t00 }, { now }) => (t00.health = (at) => health(at - now));
  const { world, rollout, sites } = begun([{ bake }], { prepare, onFailure: 'stop' });
  world.pass(Infinity, () => rollout.state.isOver);
  const { reason } = rollout.progress.targets[0];
  expect({ looks: sites.t00.looks, took: world.now - rollout.state.startedAt, reason }).toMatchObject(expected);
});

test('time in which no worker runs adds no more to a bake than one look does', () => {
  const { world, rollout } = begun([{ bake: '1m' }]);
  world.now += HOUR;
  world.pass(0);
  expect(rollout.progress.waves[0]).toMatchObject({ state: 'baking', bakedMs: 6 * SECOND });
});

test('skipping the targets that a wave has changed does not end its bake', () => {
  const { rollout } = begun([1, { bake: '1m' }]);
  rollout.command('skip', 't10');
  expect(rollout.progress.waves[1].state).toBe('baking');
});

test('finished targets are watched while another is slow, also beyond the first twenty', () => {
  const { world, rollout, sites } = begun([{ size: 30, maxParallel: 30 }], {
    prepare: ({ t00 }) => (t00.isSlow = ({ isCancelled }) => !isCancelled),
  });
  sites.t029.health = { state: 'failed', reason: 'bad' };
  world.pass(5 * SECOND);
  expect(rollout.progress.targets[0].reason).toBe('web: 0 of 1 ready');
  world.pass(MINUTE);
  expect(rollout.progress).toMatchObject({ phase: 'failed', cause: 'target t029 of wave w0: bad' });
});

test('a wave that would change nothing asks for no approval, and bakes only if that version has not passed', () => {
  const { world, rollout } = begun([{ ...gated, bake: '1m' }]);
  rollout.command('approve');
  world.pass(10 * SECOND);
  rollout.send({ kind: 'cancelled' });
  const again = () => {
    const next = world.start('v2');
    world.pass(Infinity, () => next.state.isOver);
    return world.now - next.state.startedAt;
  };
  expect([again(), again()]).toEqual([MINUTE, 0]);
});

test('a target that someone has deployed to is held, and is overwritten only as it was seen', () => {
  const { world, rollout } = begun([1, { size: 2, ...gated }]);
  world.hotfix('t10', 'hotfix');
  world.pass(31 * SECOND);
  expect(rollout.command('approve', 'w1')).toMatch(/Held, since someone has deployed there: t10/);
  world.pass(HOUR);
  expect([statesOf(rollout), rollout.notified]).toEqual([
    ['ready', 'held', 'ready'],
    ['approval', 'hold'],
  ]);

  world.hotfix('t10', 'second hotfix');
  rollout.command('approve', { wave: 'w1', overwrite: true });
  world.pass(0);
  expect(world.versions).toEqual(['v2', 'second hotfix', 'v2']);
  rollout.command('approve', { wave: 'w1', overwrite: true });
  world.pass(0);
  expect([rollout.progress.phase, world.versions]).toEqual(['succeeded', ['v2', 'v2', 'v2']]);
});

test('a target that is held at the end is not said to run the version before', () => {
  const { world, rollout } = begun([1, gated]);
  world.hotfix('t10', 'hotfix');
  rollout.command('approve', 'w1');
  world.pass(MINUTE);
  rollout.send({ kind: 'cancelled' });
  world.pass(0);
  expect(describeEnd(rollout.progress)).toContain('as someone else has left it, held: t10');
});

test.each([
  ['before a later wave has begun', gated, 'failed', ['hotfix', 'old']],
  ['after that', { bake: '1m' }, 'succeeded', ['hotfix', 'v2']],
])('a deploy to a finished target %s', (_, second, phase, versions) => {
  const { world, rollout } = begun([1, second]);
  world.hotfix('t00', 'hotfix');
  world.pass(HOUR);
  expect([rollout.progress.phase, world.versions]).toEqual([phase, versions]);
  expect(rollout.progress.targets[0].reason).toMatch(phase === 'failed' ? /^another revision/ : /^no longer watched/);
});

test('an undo goes on past a lost target, which is undone too if it returns in time', () => {
  const { world, rollout, sites } = begun([1, 1, gated]);
  sites.t10.isLost = true;
  rollout.command('undo', { comment: 'too slow' });
  world.pass(11 * SECOND);
  expect(world.versions).toEqual(['old', 'v2', 'old']);
  sites.t10.isLost = false;
  world.pass(MINUTE);
  expect(statesOf(rollout)).toEqual(['rolled-back', 'rolled-back', 'pending']);
});

test('a problem in any target refuses the Rollout before it writes', () => {
  const { world, rollout } = begun([1, 5], {
    prepare: (sites) =>
      Object.values(sites)
        .slice(1)
        .forEach((site) => (site.problem = 'no such kind')),
  });
  expect([rollout.progress.phase, new Set(world.versions)]).toEqual(['refused', new Set(['old'])]);
});

test('a cancelled Rollout says which version each target runs, and how to go on or back', () => {
  const { world, rollout } = begun([1, 1, 1], {
    prepare: ({ t10 }) => (t10.isSlow = ({ revision, isCancelled }) => revision && !isCancelled),
  });
  rollout.send({ kind: 'cancelled' });
  world.pass(0);
  expect(describeEnd(rollout.progress)).toEqual([
    'Rollout shop was cancelled.',
    'on this version, ready: t00',
    'partly on this version, cancelled: t10',
    'on the version before, pending: t20',
    'To go on, start it again. To go back: falsework rollback rollout/shop',
  ]);
});

test.each([
  ['approve', 'w1', 'Approved wave w1.', ['v2', 'v2', 'old']],
  ['approve', undefined, 'Approved wave w1.', ['v2', 'v2', 'old']],
  [
    'approve',
    { step: 'w2', by: 'lee' },
    'Approved wave w2, in advance. Still waiting for approval: w1.',
    ['v2', 'old', 'old'],
  ],
  ['skip', 't10', 'Skipped t10.', ['v2', 'old', 'old']],
  ['resume', undefined, 'It is not paused.', ['v2', 'old', 'old']],
  ['undo', undefined, expect.stringContaining('Rolling back'), ['old', 'old', 'old']],
])('%s %j', (command, given, reply, versions) => {
  const { world, rollout } = begun([1, gated, gated]);
  expect(rollout.command(command, given)).toEqual(reply);
  world.pass(0);
  expect(world.versions).toEqual(versions);
});

test.each([
  ['approve', 'w0', 'these ask: w1'],
  ['approve', { wav: 'w1' }, 'an approval has no field "wav"'],
  ['approve', 7, "an approval takes a wave's name"],
  ['approve', { wave: 'w1', revision: 'abc' }, 'this approval is for revision "abc"'],
  ['skip', 'nobody', 'there are t00, t10'],
  ['undo', 't00', 'an undo takes no input, or'],
  ['undo', { target: 't00' }, 'an undo has no field "target"'],
  ['pause', { wave: 'w1' }, 'it takes no input'],
])('%s %j is refused', (command, given, message) => {
  expect(begun([1, gated]).rollout.command(command, given).message).toContain(message);
});

const revisions = (...all) =>
  all.map(([workflowId, essence, more], index) => ({
    number: index + 1,
    outcome: 'succeeded',
    essence,
    run: { workflowId },
    ...more,
  }));
const [old, ours, failed] = [['old', 'v1'], ['ours:deploy', 'v2'], { outcome: 'failed' }];
test.each([
  [revisions(old, ours), { fromDigest: 'v2', to: 1 }],
  [revisions(old, ['old', 'v0', failed], [...ours, failed]), { to: 1 }],
  [revisions(old, ['old', 'v0', { isUndone: true }], ours), { to: 1 }],
  [revisions(old), { state: 'not-needed' }],
  [revisions(ours), { fromDigest: 'v2', to: undefined }],
  [revisions([...old, failed], ours), { state: 'failed' }],
  [revisions(old, ours, ['other', 'v3', { outcome: 'running' }]), { state: 'deployed-since', revision: 3 }],
  [revisions(old, ours, ['other', 'v2']), { fromDigest: 'v2', to: 1 }],
  [
    revisions(old, [...ours, failed], ['ours:deploy.rollback', 'v1', { rollbackTo: 1 }]),
    { state: 'rolled-back', to: 1 },
  ],
  [
    revisions(old, [...ours, failed], ['ours:deploy.rollback', 'v1', { rollbackTo: 1, ...failed }]),
    { fromDigest: 'v1', to: 1 },
  ],
])('the undo of history %#', (history, decision) =>
  expect(decideUndo({ revisions: history }, { idPrefix: 'ours:' })).toMatchObject(decision),
);

test('no more than 100 targets of a wave are in flight', () => {
  expect([1, 100, 500].map((maxParallel) => parallelismOf({ maxParallel }))).toEqual([1, 100, 100]);
});

function warningsWith(messagesFor) {
  const prepare = (sites) => {
    for (const [name, site] of Object.entries(sites)) site.warnings = messagesFor(name).map((message) => ({ message }));
  };
  return begun([150], { prepare }).rollout.progress.warnings.map(({ message }) => message);
}

test('a warning that differs only in the namespace is listed once, and counts each target once', () => {
  const repeated = (name) => Array(2).fill(`Secret ${name}/keys: is odd`);
  expect(
    warningsWith((name) => [...repeated(name), ...(name === 't0149' ? [`pass --take-from ${name}/web`] : [])]),
  ).toEqual([
    expect.stringMatching(/^Secret keys: is odd \(for t00, t01, .*t019 and 130 more\)$/),
    'pass --take-from t0149/web (for t0149)',
  ]);
});

test('a Rollout says for which targets it has no room to list warnings', () => {
  const warnings = warningsWith((name) => [`${name} is odd`, `${name} is very odd`]);
  expect(warnings).toHaveLength(101);
  expect(warnings.at(-1)).toMatch(/more than a Rollout lists.*\(for t050, .*t069 and 80 more\)$/);
});

import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { World } from './world.js';

const [MINUTE, DAY] = [60_000, 86_400_000];

const waves = fc.array(
  fc.record({
    size: fc.integer({ min: 1, max: 3 }),
    approval: fc.boolean(),
    bake: fc.constantFrom('0s', '20s'),
    maxParallel: fc.integer({ min: 1, max: 2 }),
    maxFailures: fc.constantFrom(0, 0, 1),
  }),
  { minLength: 1, maxLength: 3 },
);

const pick = (items, number) => items[number % items.length];
const nameAt = (world, number) => pick([...world.sites.keys()], number);
const siteAt = (world, number) => world.sites.get(nameAt(world, number));

/** What may happen at any moment, with how often it does. Each is given the world, its newest Rollout and a number. */
const HAPPENINGS = {
  move: [60, (world, _, number) => pick(world.moves, number)?.()],
  time: [12, (world, _, number) => (world.now += pick([500, 3000, 11_000], number))],
  progress: [8, (world, _, number) => world.pass(pick([0, 4000, 25_000], number))],
  lose: [3, (world, _, number) => (siteAt(world, number).isLost = true)],
  return: [3, (world, _, number) => (siteAt(world, number).isLost = false)],
  hotfix: [2, (world, _, number) => world.hotfix(nameAt(world, number), `hotfix at ${world.now++}`)],
  repair: [
    1,
    (world, _, number) =>
      siteAt(world, number).version && world.hotfix(nameAt(world, number), siteAt(world, number).version),
  ],
  destroy: [1, (world, _, number) => siteAt(world, number).isLocked || world.destroy(nameAt(world, number))],
  breakDeploy: [1, (world, { version }, number) => (siteAt(world, number).failsAt = version)],
  sicken: [
    1,
    (world, _, number) => (siteAt(world, number).health = { state: 'unready', reason: 'down', graceMs: MINUTE }),
  ],
  approve: [5, (world, rollout, number) => approve(rollout, { wave: pick(world.waves, number).name })],
  overwrite: [
    1,
    (world, rollout, number) => approve(rollout, { wave: pick(world.waves, number).name, overwrite: true }),
  ],
  pause: [1, (_, rollout) => rollout.command('pause')],
  resume: [2, (_, rollout) => rollout.command('resume')],
  skip: [1, (world, rollout, number) => rollout.command('skip', nameAt(world, number))],
  undo: [1, (_, rollout) => rollout.command('undo')],
  cancel: [1, (_, rollout, number) => number % 2 && rollout.send({ kind: 'cancelled' })],
  continueAsNew: [2, (_, rollout) => rollout.state.isOver ?? rollout.resume()],
  remember: [2, (_, rollout) => (rollout.earlier = rollout.state)],
  reset: [
    1,
    (_, rollout) =>
      rollout.earlier && !rollout.state.isOver && Object.assign(rollout, { wasReset: true }).resume(rollout.earlier),
  ],
  another: [
    2,
    (world, rollout) =>
      rollout.state.isOver
        ? world.start(`v${world.rollouts.length + 1}`)
        : rollout.send({ kind: 'superseded', by: 'another' }),
  ],
};

const happenings = fc.array(
  fc.tuple(
    fc.oneof(...Object.entries(HAPPENINGS).map(([name, [weight]]) => ({ weight, arbitrary: fc.constant(name) }))),
    fc.nat(1000),
  ),
  { maxLength: 120, size: 'max' },
);

function approve(rollout, approval) {
  // It is noted first, since an approval may start a deploy at once.
  if (!rollout.state.ending) (rollout.approvals ??= []).push(approval);
  rollout.command('approve', approval);
}

function expectItsTurn(rollout, { target: name }) {
  const { world, state, version } = rollout;
  const at = world.waves.findIndex(({ targets }) => targets.includes(name));
  const inWave = (wave) => state.targets.filter((target) => target.wave === wave.name);
  expect([state.isPaused ?? false, state.ending]).toEqual([false, undefined]);
  expect(inWave(world.waves[at]).filter((target) => target.state === 'deploying').length).toBeLessThanOrEqual(
    world.waves[at].maxParallel,
  );

  for (const earlier of world.waves.slice(0, at)) {
    expect(inWave(earlier).filter((target) => ['pending', 'held', 'deploying'].includes(target.state))).toEqual([]);
    expect(inWave(earlier).filter((target) => target.state === 'failed').length).toBeLessThanOrEqual(
      earlier.maxFailures,
    );
    for (const target of earlier.bake === '20s' && !rollout.wasReset
      ? inWave(earlier).filter(({ watch }) => watch)
      : []) {
      const { run } = world.sites.get(target.name).record.revisions.find((each) => each.essence === version) ?? {};
      if (run) expect(world.now - run.startedAt).toBeGreaterThanOrEqual(20_000);
    }
  }
}

function expectConsent({ rollout, site, target, verb }) {
  const { world, version, approvals = [], state } = rollout;
  const wave = world.waves.find(({ targets }) => targets.includes(target));
  const given = approvals.filter((approval) => approval.wave === wave.name);
  const { revisions } = site.record;
  if (verb !== 'deploy') {
    const own = revisions.findIndex(({ run }) => run.workflowId.includes(`.${state.tag}.`));
    expect(own).toBeGreaterThanOrEqual(0);
    const others = revisions
      .slice(own)
      .filter(({ run, essence }) => essence !== version && !run.workflowId.includes(`.${state.tag}.`));
    expect(others).toEqual([]);
    if (verb === 'destroy') expect(revisions[own].number).toBe(1);
    return;
  }
  if (wave.approval && site.version !== version) expect(given).not.toEqual([]);
  const isHotfix = Number(/^hotfix at (\d+)/.exec(site.version)?.[1]) > state.startedAt;
  if (isHotfix) expect(given.filter(({ overwrite }) => overwrite)).not.toEqual([]);
}

/** The clusters that are lost stay so. A person lets the Rollout go on whenever it waits for one. */
function finish(world, rollout) {
  for (let round = 0; round < 40 && !rollout.state.isOver; round++) {
    const { waves, targets } = rollout.progress;
    rollout.command('resume');
    for (const { name, state } of waves) if (state === 'approval') approve(rollout, { wave: name });
    for (const { name, state } of targets) if (state === 'held') rollout.command('skip', name);
    const wasUndoing = rollout.state.ending?.undoes;
    world.pass(2 * MINUTE, () => rollout.state.isOver);
    // A lost target is given ten minutes.
    const reachable = rollout.state.targets.filter(({ name }) => !world.sites.get(name).isLost);
    if (wasUndoing && !rollout.state.isOver) expect(reachable.filter(({ isUndone }) => !isUndone)).toEqual([]);
  }
  expect(rollout.state.isOver).toBe(true);
}

function play({ waves, installed, onFailure, happenings }, tally) {
  const world = new World(waves, { installed, onFailure });
  world.observer = {
    onEffect: (rollout, effect) =>
      effect.kind === 'start' && effect.verb === 'deploy' && expectItsTurn(rollout, effect),
    onCommit: expectConsent,
  };
  world.start('v1');
  for (const [name, number] of happenings) HAPPENINGS[name][1](world, world.rollouts.at(-1), number);

  const rollout = world.rollouts.at(-1);
  const wasOver = rollout.state.isOver;
  finish(world, rollout);
  const { phase, targets } = rollout.progress;
  for (const { name, state, undo } of wasOver ? [] : targets) {
    const { version, record, isLost } = world.sites.get(name);
    if (undo?.state === 'rolled-back' || undo?.state === 'first-install')
      expect(record.revisions.at(-1)?.run.workflowId ?? '').not.toMatch(`.${rollout.state.tag}.${name}:deploy`);
    const isOwn = record.revisions.at(-1)?.run.workflowId.endsWith(`.${rollout.state.tag}.${name}:deploy`);
    if (rollout.state.ending.undoes && isOwn && !isLost && !rollout.wasReset)
      expect([name, version, undo?.state]).toEqual([name, version, 'failed']);
    if (phase === 'succeeded') expect(['ready', 'skipped', 'failed']).toContain(state);
  }

  // Whatever it has left running in a lost cluster stops when that returns.
  for (const site of world.sites.values()) site.isLost = false;
  world.observer.onCommit = (run) => expect(run.rollout.wasReset).toBe(true);
  world.pass(DAY);
  for (const outcome of [phase, ...targets.map(({ state, undo }) => undo?.state ?? state)]) tally.add(outcome);
}

test('whatever happens, no wave starts early, only its own work is undone, no lost target is waited for, and it ends', () => {
  const tally = new Set();
  const story = fc.record({
    waves,
    installed: fc.constantFrom('old', 'old', ''),
    onFailure: fc.constantFrom('rollback', 'rollback', 'stop'),
    happenings,
  });
  fc.assert(
    fc.property(story, (each) => void play(each, tally)),
    { seed: 1, numRuns: Number(process.env.ROLLOUT_RUNS ?? 1500) },
  );
  expect([...tally].sort()).toEqual([
    'cancelled',
    'deployed-since',
    'failed',
    'first-install',
    'held',
    'not-needed',
    'pending',
    'ready',
    'rolled-back',
    'skipped',
    'succeeded',
    'superseded',
  ]);
});

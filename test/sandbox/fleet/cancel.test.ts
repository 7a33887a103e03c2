import { expect, test } from '@jest/globals';
import { eventually, step } from '../../support/index.js';
import { waveIn } from '../rollouts/support.js';
import { fleetWith, planWith } from './support.js';

const asks = step('ask', [], { approval: true, when: 'params.tag == "asks"' });

/** Prod runs v1. Then `tag` is deployed, and cancelled when `reached` has returned. */
async function cancelled(options, tag, reached) {
  const fleet = fleetWith({ files: { 'plan.json': planWith('one', [asks]) }, ...options });
  const start = async (flags) => {
    await fleet.must(`deploy web --env prod ${flags} --detach`);
    return (await fleet.open()).rollout('web', { env: 'prod' });
  };
  const deploy = async (flags) => {
    const run = await start(flags);
    if (options.us?.approval) await run.approve('second');
    await run.result();
    return [await fleet.dataIn('eu'), await fleet.dataIn('us')];
  };
  await deploy('--set tag=v1');
  await reached(await start(`--set tag=${tag}`), fleet);
  await fleet.must('cancel web --env prod');
  return { ...fleet, start, deploy };
}

const WHEN = {
  "at a step's approval": () =>
    cancelled({}, 'asks', (_run, { status }) =>
      eventually(async () => expect((await status()).releases.map(({ waiting }) => waiting)).toContain('approval')),
    ),
  'between two waves': () => cancelled({ us: { approval: true } }, 'v2', (run) => waveIn(run, 1, 'approval')),
};

test.each(Object.keys(WHEN))('a value that was cancelled %s is not deployed again unasked', async (when) => {
  const { refuses, deploy } = await WHEN[when]();
  expect(await refuses('deploy web --env prod --set size=2 --detach')).toContain(
    'not all of prod runs the "tag" that is kept',
  );
  expect(await deploy('--set tag=v3')).toMatchObject([{ tag: 'v3' }, { tag: 'v3' }]);
  expect(await deploy('--set size=2')).toMatchObject([{ tag: 'v3' }, { tag: 'v3' }]);
});

test.each([
  ['unset', '--unset tag'],
  ['rolled back', '--set size=2'],
])('a value that was cancelled may be %s', async (how, flags) => {
  const { must, deploy } = await WHEN['between two waves']();
  if (how === 'rolled back') await must('rollback web --env prod');
  expect(await deploy(flags)).toMatchObject([{ tag: 'v1' }, { tag: 'v1' }]);
});

test('a rollback that returns to a cancelled value does not spread it', async () => {
  const { must, refuses, start, dataIn } = await WHEN['between two waves']();
  await waveIn(await start('--set tag=v3'), 1, 'approval');
  await must('cancel web --env prod');
  await must('rollback web --env prod');
  expect([await dataIn('eu'), await dataIn('us')]).toMatchObject([{ tag: 'v2' }, { tag: 'v1' }]);
  expect(await refuses('deploy web --env prod --detach')).toContain('--set tag=VALUE');
});

test('a target that has yet to get the release is no reason to ask', async () => {
  const { must, open, dataIn } = fleetWith({ us: { approval: true } });
  const waiting = async (flags) => {
    await must(`deploy web --env prod ${flags} --detach`);
    const run = await (await open()).rollout('web', { env: 'prod' });
    await waveIn(run, 1, 'approval');
    return run;
  };
  await waiting('--set tag=v2');
  await must('cancel web --env prod');
  const run = await waiting('--set size=2');
  await run.approve();
  await run.result();
  expect(await dataIn('us')).toMatchObject({ tag: 'v2' });
});

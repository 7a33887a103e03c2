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
  return { ...fleet, deploy };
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
  expect(await refuses('deploy web --env prod --set size=2')).toContain('cancelled changed "tag" in prod');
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

import { expect, jest, test } from '@jest/globals';
import { client } from '../../support/index.js';
import { waveIn } from '../rollouts/support.js';
import { fleetWith } from './support.js';

const WAYS = {
  'the Fleet': (fleet) => fleet.startRollback('web', { env: 'prod' }),
  'its name': (_fleet, run) => client.rollouts.startRollback(run.info.name),
};

test('a rollback to a version that is no longer kept says so, and advises no destroy', async () => {
  const { must, refuses } = fleetWith();
  for (const tag of ['v1', 'v2', 'v3']) await must(`deploy web --env dev --set tag=${tag} --keep-revisions 1`);
  await must('rollback web --env dev');
  expect(await refuses('rollback web --env dev')).toContain('no longer keeps an earlier version; deploy that commit');
});

test.each(Object.keys(WAYS))('a Rollout that ends just as it is asked to undo is rolled back by %s', async (way) => {
  const { must, open, dataIn } = fleetWith({ eu: { approval: true } });
  const fleet = await open();
  const deploy = async (tag) => {
    await must(`deploy web --env prod --set tag=${tag} --detach`);
    const run = await fleet.rollout('web', { env: 'prod' });
    await waveIn(run, 0, 'approval');
    return { run, finish: () => run.approve().then(() => run.result()) };
  };
  await (await deploy('good')).finish();
  const { run, finish } = await deploy('bad');

  const sending = jest.spyOn(Object.getPrototypeOf(run), 'send').mockImplementation(async function (...command) {
    sending.mockRestore();
    await finish();
    return this.send(...command);
  });
  await (await WAYS[way](fleet, run)).result();
  expect([await dataIn('eu'), await dataIn('us')]).toMatchObject([{ tag: 'good' }, { tag: 'good' }]);
});

test('a rollback that has no version to return to says that it has stopped a Rollout', async () => {
  const { must, refuses, open } = fleetWith({ eu: { approval: true } });
  await must('deploy web --env prod --detach');
  const run = await (await open()).rollout('web', { env: 'prod' });
  await waveIn(run, 0, 'approval');
  expect(await refuses('rollback web --env prod')).toContain('It has stopped 1 Rollout that had written nothing');
  expect(await run.isOpen()).toBe(false);
});

import { expect, jest, test } from '@jest/globals';
import { client, kube, ref } from '../../support/index.js';
import { waveIn } from '../rollouts/support.js';
import { fleetWith, planWith } from './support.js';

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

/** A Rollout to prod that has got as far as an approval. */
async function waiting({ must, open }, tag, wave = 0) {
  await must(`deploy web --env prod --set tag=${tag} --detach`);
  const run = await (await open()).rollout('web', { env: 'prod' });
  await waveIn(run, wave, 'approval');
  return run;
}

async function deployed(fleet, tags, wave) {
  for (const tag of tags) {
    const run = await waiting(fleet, tag, wave);
    await run.approve();
    await run.result();
  }
}

test.each([[[]], [['v1']]])('after %j, a rollback only stops the Rollout that waits, and says so', async (earlier) => {
  const fleet = fleetWith({ eu: { approval: true } });
  await deployed(fleet, earlier);
  const run = await waiting(fleet, 'v2');
  expect(await fleet.must('rollback web --env prod --dry-run')).toContain('It would cancel 1 Rollout');
  expect(await fleet.run('rollback web --env prod')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Cancelled 1 Rollout with nothing written yet'),
    stdout: expect.stringContaining(`nothing was undone.${earlier.length > 0 ? ' To undo the one before' : '\n'}`),
  });
  expect([await run.isOpen(), (await fleet.dataIn('eu'))?.tag]).toEqual([false, earlier[0]]);
});

test('a rollback and its dry run say that it cancels a Rollout', async () => {
  const fleet = fleetWith({ eu: { approval: true } });
  await deployed(fleet, ['v1', 'v2']);
  await waiting(fleet, 'v3');
  expect(await fleet.must('rollback web --env prod --dry-run')).toMatch(/revision 1\nIt would cancel 1 Rollout/);
  expect((await fleet.run('rollback web --env prod')).stderr).toContain('Cancelled 1 Rollout with nothing written yet');
  expect([await fleet.dataIn('eu'), await fleet.dataIn('us')]).toMatchObject([{ tag: 'v1' }, { tag: 'v1' }]);
});

test('the dry run of a rollback says that it would remove a first install that is under way', async () => {
  const fleet = fleetWith({ us: { approval: true } });
  await waiting(fleet, 'v1', 1);
  expect(await fleet.must('rollback web --env prod --dry-run')).toMatch(/eu +would be removed[^]*us +would stay/);
  await fleet.must('rollback web --env prod');
  expect(await fleet.dataIn('eu')).toBeUndefined();
});

test('a Rollout that has passed a wave without changing it does not keep a rollback from the version before', async () => {
  const fleet = fleetWith({ us: { approval: true } });
  await deployed(fleet, ['v1', 'v2'], 1);
  await kube.delete(ref('ConfigMap', fleet.namespace('us'), 'web'));
  await waiting(fleet, 'v2', 1);
  await fleet.must('rollback web --env prod');
  expect([await fleet.dataIn('eu'), await fleet.dataIn('us')]).toMatchObject([{ tag: 'v1' }, { tag: 'v1' }]);
});

test('the dry run of a rollback is refused as the rollback would be', async () => {
  const plan = planWith();
  plan.spec.fixed = [{ name: 'tag', value: '${params.tag}', reason: 'the data has its format' }];
  const { must, refuses, dataIn } = fleetWith({ files: { 'plan.json': plan } });
  await must('deploy web --env prod --set tag=v1');
  await must('deploy web --env prod --set tag=v2 --unfix tag');
  expect(await refuses('rollback web --env prod --dry-run')).toMatch(/tag cannot change.*--unfix tag/s);
  expect(await must('rollback web --env prod --dry-run --unfix tag')).toContain('would return to revision 1');
  expect(await dataIn('eu')).toMatchObject({ tag: 'v2' });
});

import { expect, test } from '@jest/globals';
import { freePort } from '../../../src/sandbox/ports.js';
import {
  client,
  deployment,
  fileWith,
  folderWith,
  job,
  launchCli,
  names,
  observe,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';

test('an embedded deploy that is killed resumes as the same run', async () => {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', hold: true }]);
  const observer = await observe(namespace, ['Job']);
  const file = fileWith(
    plan(namespace, [
      step('helper', [deployment('helper'), job('seed')], { temporary: true }),
      step('web', [deployment('web')], { needs: ['helper'] }),
    ]),
  );
  const env = { FALSEWORK_STATE: folderWith(), TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };

  const first = launchCli(['deploy', file, '--embedded'], { env });
  await first.says('Deployment web: 0 of 1 ready');
  await first.kill();
  const [{ run }] = await client.history({ name: 'app', namespace });
  await setPodRules(namespace, []);

  expect(await launchCli(['deploy', file, '--embedded'], { env }).ended).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('attached'),
  });
  expect(await client.history({ name: 'app', namespace })).toMatchObject([{ outcome: 'succeeded', run }]);
  expect(await names('Deployment', namespace)).toEqual(['web']);
  expect((await observer.events()).filter(({ type }) => type === 'ADDED')).toHaveLength(1);
});
